import { startWorker, until } from '../support/index.ts';
import {
  application,
  claim,
  condition,
  configMap,
  customKind,
  deployment,
  held,
  isTrue,
  manifest,
  namespaceOf,
  scenario,
  webhook,
  withMetadata,
} from '../support/scenario.ts';

let worker;
beforeAll(async () => (worker = await startWorker()));

test('what cannot be applied waits, what is invalid fails, and all the rest lands', async () => {
  const s = await scenario(worker);
  const { crd, resource } = customKind();
  const misspelt = deployment('misspelt', { replica: 2 });
  await s.send({
    waiting: [resource('one'), configMap('beside-waiting')],
    invalid: [misspelt, configMap('beside-invalid')],
    removed: [manifest('extensions/v1beta1', 'Ingress', 'old')],
    fine: [deployment('fine')],
  });
  const status = await s.until(
    ({ applications }) => applications.map(({ phase }) => phase).join() === 'Waiting,Failed,Failed,Available',
  );
  expect(status.applications).toMatchObject([
    { reason: 'UnknownKind', applied: 1, objects: 2 },
    { reason: 'Invalid', applied: 1, message: expect.stringMatching(/^Deployment .*misspelt: .*\.spec\.replica/) },
    { reason: 'RemovedApi', message: expect.stringContaining('1.22; its successor is networking.k8s.io/v1') },
    {},
  ]);
  expect(status.conditions.map(({ type, status }) => `${type}=${status}`)).toEqual([
    'Applied=False',
    'Available=False',
    'Pending=True',
    'Degraded=True',
  ]);

  const mark = await worker.kubernetes.audit.mark();
  await s.create(crd);
  await s.until((now) => application(now, 'waiting').phase === 'Available' && !isTrue(now, 'Pending'));
  const tries = async () =>
    (await worker.kubernetes.audit.writesSince(mark, { user: worker.user })).filter(
      ({ objectRef }) => objectRef.name === 'misspelt',
    );
  expect(await tries()).toHaveLength(0);
  await s.reconcile();
  expect(await tries()).toHaveLength(1);
});

test('a message names the object and the cause from its pods; past the timeout it is Degraded, and still tried', async () => {
  const s = await scenario(worker);
  const web = held(deployment('web'));
  await s.apply({ web: [web] }, { timeout: '2s' }, 'applied');
  const pod = manifest('v1', 'Pod', 'web-1', { metadata: { labels: { app: 'web' } }, spec: web.spec.template.spec });
  await until(() => s.create(pod));
  const containerStatuses = [
    {
      name: 'main',
      image: 'x',
      imageID: '',
      ready: false,
      restartCount: 0,
      state: { waiting: { reason: 'ImagePullBackOff' } },
    },
  ];
  await worker.kubernetes.api.patch(`${s.path(pod)}/status`, { status: { containerStatuses } });
  await s.setReady(web, false);
  const message = `Deployment ${s.namespace}/web: 0/1 ready: ImagePullBackOff`;
  const status = await s.until((now) => application(now, 'web').message === message && isTrue(now, 'Degraded'));
  expect(application(status, 'web').phase).toBe('Applied');
  expect(condition(status, 'Degraded')).toMatchObject({
    reason: 'TimedOut',
    message: expect.stringContaining(message),
  });
  expect(isTrue(status, 'Applied')).toBe(true);

  await s.setReady(web);
  await s.until((now) => isTrue(now, 'Available') && !isTrue(now, 'Degraded'));
  await s.setReady(web, false);
  await s.until((now) => !isTrue(now, 'Available') && application(now, 'web').message === message);
});

test('a broken application holds back only those that name it, and they start once it is healthy', async () => {
  const s = await scenario(worker);
  const base = held(deployment('base'));
  const rest = { top: [configMap('top')], free: [configMap('free')] };
  const spec = { dependsOn: { top: ['base'] } };
  await expect(s.apply({ base: { 'kustomization.yaml': 'resources: [gone.yaml]' }, ...rest }, spec)).rejects.toThrow(
    'gone.yaml',
  );
  const status = await s.until((now) => application(now, 'free').phase === 'Available');
  expect(application(status, 'top')).toMatchObject({ phase: 'Waiting', reason: 'DependencyNotReady' });
  expect(isTrue(status, 'Pending')).toBe(false);

  const receipt = await s.send({ base: [base], ...rest }, spec);
  await s.until((now) => application(now, 'base').phase === 'Applied');
  expect(await s.get(configMap('top'))).toBeUndefined();
  await s.setReady(base);
  await s.wait(receipt);
  expect(await s.get(configMap('top'))).toBeDefined();
});

test('a mutating webhook that comes late names the workloads that started without it', async () => {
  const s = await scenario(worker);
  const app = [deployment('web')];
  await s.send({ mesh: { 'kustomization.yaml': 'resources: [gone.yaml]' }, app });
  await s.until((now) => application(now, 'app')?.phase === 'Available');
  const { warnings } = await s.apply({ mesh: [webhook('Mutating', s.namespace)], app });
  expect(warnings).toEqual([expect.stringContaining(`Deployment ${s.namespace}/web`)]);
});

test('a workload does not wait for a webhook that depends on it', async () => {
  const s = await scenario(worker);
  const status = await s.apply(
    { app: [deployment('web')], mesh: [webhook('Mutating', s.namespace)] },
    { dependsOn: { mesh: ['app'] } },
  );
  expect(isTrue(status, 'Available')).toBe(true);
});

test('the last of several quick updates wins, and interrupts a stuck rollout', async () => {
  const s = await scenario(worker);
  await s.apply({ a: [held(deployment('stuck')), customKind().resource('never')] }, {}, 'done');
  const receipts = [];
  for (const version of ['v2', 'v3', 'v4']) receipts.push(await s.send({ [version]: [configMap('a', { version })] }));
  const status = await s.wait(receipts.at(-1));
  expect(status).toMatchObject({ generation: 4, observedGeneration: 4, applications: [{ name: 'v4' }] });
  expect((await s.get(configMap('a'))).data).toEqual({ version: 'v4' });
  expect(await s.get(deployment('stuck'))).toBeUndefined();
});

test('a claim that waits for its first consumer blocks nothing, and another does', async () => {
  const s = await scenario(worker);
  const storageClass = manifest('storage.k8s.io/v1', 'StorageClass', s.namespace, {
    provisioner: 'example.com/none',
    volumeBindingMode: 'WaitForFirstConsumer',
  });
  await s.create(storageClass);
  await s.send({
    lazy: [held(claim('lazy', { storageClassName: s.namespace }))],
    unbound: [held(claim('unbound', { storageClassName: 'none' }))],
  });
  await s.until(
    (now) => application(now, 'lazy')?.phase === 'Available' && application(now, 'unbound').reason === 'Unbound',
  );
});

test('a terminating namespace is waited for', async () => {
  const s = await scenario(worker);
  const blocker = withMetadata(configMap('blocker'), { finalizers: ['example.com/hold'] });
  await s.create(namespaceOf(s.namespace));
  await s.create(blocker);
  await s.remove(namespaceOf(s.namespace));
  await s.send({ a: [configMap('a')] });
  const status = await s.until((now) => application(now, 'a')?.reason === 'NamespaceTerminating');
  expect(condition(status, 'Degraded').status).toBe('False');
});

test('an update of settings alone tries again a failed application that has dependsOn', async () => {
  const s = await scenario(worker);
  const spec = { dependsOn: { web: ['base'] } };
  await s.apply({ base: [configMap('a')], web: [deployment('web')] }, spec);
  const changed = { base: [configMap('a')], web: [deployment('web', { app: 'other' })] };
  await expect(s.apply(changed, spec)).rejects.toThrow('spec.force');
  expect(isTrue(await s.apply(changed, { ...spec, force: true }), 'Available')).toBe(true);
});
