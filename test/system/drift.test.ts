import { rmSync } from 'node:fs';
import { startWorker, until } from '../support/index.ts';
import {
  application,
  claim,
  condition,
  configMap,
  customKind,
  deployment,
  isTrue,
  job,
  scenario,
  webhook,
  withMetadata,
} from '../support/scenario.ts';

let worker;
beforeAll(async () => (worker = await startWorker()));

const signalsOf = async (s) =>
  (await s.temporal.workflow.getHandle(s.workflowId).fetchHistory()).events.filter(
    (event) => event.workflowExecutionSignaledEventAttributes?.signalName === 'reconcile',
  ).length;

test('a deleted, edited or unmarked object is repaired through the watches, with the source gone', async () => {
  const s = await scenario(worker);
  const [a, b] = [configMap('a'), configMap('b')];
  await s.apply({ app: [a, b] }, { interval: '1h' });
  rmSync(s.repo, { recursive: true });

  await s.remove(a);
  await until(() => s.get(a));
  await s.until(({ lastRepair }) => lastRepair?.message.startsWith('deleted'));

  await s.patch(b, { data: { key: 'edited', theirs: 'stays' } }, { manager: 'kubectl-edit' });
  const { lastRepair } = await s.until((status) => status.lastRepair.object.endsWith('/b'));
  expect(lastRepair.message).toBe('changed by kubectl-edit');
  expect((await s.get(b)).data).toEqual({ key: 'value', theirs: 'stays' });

  const { metadata } = await s.get(b);
  await worker.kubernetes.api.replace(s.path(b), configMap('b', {}));
  await until(async () => (await s.get(b)).data?.key === 'value');
  expect((await s.get(b)).metadata).toMatchObject({ uid: metadata.uid, labels: metadata.labels });
});

test('our own writes, and a status that leaves health as it was, send no signal', async () => {
  const s = await scenario(worker);
  const { crd, resource } = customKind();
  await s.create(crd);
  await until(() => worker.kubernetes.api.get(`/apis/${crd.spec.group}/v1/widgets`));
  await s.apply({ app: [resource('one'), configMap('a'), configMap('old')] });
  await s.apply({ app: [resource('one', { spec: { size: 2 } }), configMap('a', { key: 'new' })] });
  const setStatus = (status) => worker.kubernetes.api.patch(`${s.path(resource('one'))}/status`, { status });
  for (let count = 0; count < 5; count++) await setStatus({ count });
  const { resourceVersion } = (await s.get(resource('one'))).metadata;
  await s.reconcile();
  expect((await s.get(resource('one'))).metadata.resourceVersion).toBe(resourceVersion);
  expect(await signalsOf(s)).toBe(1);

  await setStatus({ conditions: [{ type: 'Ready', status: 'False', reason: 'Broken' }] });
  await s.until((status) => application(status, 'app').message.endsWith('one: Broken'));
  expect(await signalsOf(s)).toBe(2);
});

test("fields that controllers take are theirs, in upgrades too, and a person's scaling is drift", async () => {
  const s = await scenario(worker);
  const { api, audit } = worker.kubernetes;
  const version = (image) => [
    deployment('scaled', { image, replicas: 1 }),
    deployment('by-hand', { replicas: 1 }),
    withMetadata(
      webhook('Validating', s.namespace, {
        failurePolicy: 'Ignore',
        clientConfig: { caBundle: 'Cg==', service: { namespace: s.namespace, name: 'hook' } },
      }),
      { annotations: { image } },
    ),
  ];
  const [scaled, byHand, hook] = version('one');
  await s.apply({ app: version('one') });
  const mark = await audit.mark();
  await api.patch(`${s.path(scaled)}/scale`, { spec: { replicas: 5 } }, { manager: 'kube-controller-manager' });
  const taken = {
    failurePolicy: 'Fail',
    rules: [{ operations: ['DELETE'], apiGroups: ['x'], apiVersions: ['v1'], resources: ['ys'], scope: '*' }],
  };
  const edits = Object.entries({ ...taken, 'clientConfig/caBundle': 'Y2E=' }).map(([path, value]) => ({
    op: 'add',
    path: `/webhooks/0/${path}`,
    value,
  }));
  await s.patch(hook, edits, { manager: 'pilot-discovery' });
  await s.reconcile();
  expect(await audit.writesSince(mark, { user: worker.user })).toEqual([]);

  expect((await s.apply({ app: version('two') })).warnings).toEqual([]);
  expect((await s.get(scaled)).spec).toMatchObject({
    replicas: 5,
    template: { spec: { containers: [{ image: 'two' }] } },
  });
  expect(await s.get(hook)).toMatchObject({
    metadata: { annotations: { image: 'two' } },
    webhooks: [{ ...taken, clientConfig: { caBundle: 'Y2E=' } }],
  });

  await api.patch(`${s.path(byHand)}/scale`, { spec: { replicas: 0 } }, { manager: 'kubectl' });
  await until(async () => (await s.get(byHand)).spec.replicas === 1);
});

test('spec.ignore leaves a field to others, and sets it on create', async () => {
  const s = await scenario(worker);
  const spec = { ignore: [{ target: { kind: 'ConfigMap', name: 'a.*' }, paths: ['/data/free'] }] };
  await s.apply({ app: [configMap('a1', { free: 'first', fixed: '1' })] }, spec);
  await s.apply({ app: [configMap('a1', { free: 'second', fixed: '2' })] }, spec);
  expect((await s.get(configMap('a1'))).data).toEqual({ free: 'first', fixed: '2' });
  await s.patch(configMap('a1'), { data: { free: 'theirs', fixed: 'theirs' } });
  await until(async () => (await s.get(configMap('a1'))).data.fixed === '2');
  expect((await s.get(configMap('a1'))).data.free).toBe('theirs');
});

test('in a tug of war it backs off and names the other manager', async () => {
  const s = await scenario(worker);
  const a = configMap('a');
  await s.apply({ app: [a] });
  const pull = () => s.patch(a, { data: { key: 'theirs' } }, { manager: 'rival-operator' });
  for (let round = 0; round < 3; round++) {
    await pull();
    await until(async () => (await s.get(a)).data.key === 'value');
  }
  await pull();
  const status = await s.until((now) => isTrue(now, 'Degraded'));
  expect(application(status, 'app')).toMatchObject({
    reason: 'FieldConflict',
    message: expect.stringContaining('"rival-operator"'),
  });
  await s.reconcile();
  expect((await s.get(a)).data.key).toBe('theirs');
});

test('a finished Job costs no request and is not run again, unless its manifest changes', async () => {
  const s = await scenario(worker);
  const once = job('once', { ttlSecondsAfterFinished: 0 });
  await s.apply({ app: [once, configMap('a')] });
  await s.remove(once);
  const mark = await worker.kubernetes.audit.mark();
  expect(isTrue(await s.reconcile(), 'Available')).toBe(true);
  const requests = await worker.kubernetes.audit.since(mark, { user: worker.user });
  expect(
    requests.filter(({ objectRef }) => objectRef?.resource === 'jobs' && objectRef.namespace === s.namespace),
  ).toEqual([]);
  expect(await s.get(once)).toBeUndefined();
  await s.apply({ app: [job('once', { image: 'example/job:2' }), configMap('a')] });
  expect(await s.get(once)).toBeDefined();
});

test("an object with Open Data Hub's label is created once, until the live one asks for updates", async () => {
  const s = await scenario(worker);
  const version = (key) => withMetadata(configMap('a', { key }), { labels: { 'opendatahub.io/configurable': 'true' } });
  await s.apply({ app: [version('1')] });
  await s.patch(version(''), { data: { key: 'theirs' } });
  await s.apply({ app: [version('2')] });
  expect((await s.get(version(''))).data.key).toBe('theirs');
  await s.patch(version(''), { metadata: { labels: { 'opendatahub.io/force-update': 'true' } } });
  await until(async () => (await s.get(version(''))).data.key === '2');
});

test('an immutable field is Failed with its name; force recreates, but never data, nor for an invalid object', async () => {
  const s = await scenario(worker);
  const [web, data] = [deployment('web'), claim('data')];
  await s.apply({ web: [web], data: [data] });
  const uids = [await s.uid(web), await s.uid(data)];
  const changed = {
    web: [deployment('web', { app: 'other' })],
    data: [claim('data', { accessModes: ['ReadWriteMany'] })],
  };
  expect(application(await s.apply(changed, {}, 'done'), 'web')).toMatchObject({
    phase: 'Failed',
    reason: 'Immutable',
    message: expect.stringMatching(/spec\.selector cannot be changed: .*spec\.force/),
  });

  const invalid = await s.apply(
    { ...changed, web: [deployment('web', { app: 'other', replicas: -1 })] },
    { force: true },
    'done',
  );
  expect(application(invalid, 'web').reason).toBe('Invalid');
  expect(await s.uid(web)).toBe(uids[0]);

  expect(application(await s.apply(changed, { force: true }, 'done'), 'data').message).toContain('holds data');
  expect((await s.get(web)).spec.selector.matchLabels.app).toBe('other');
  expect(await s.uid(data)).toBe(uids[1]);
});

test('a pass uses the bytes that were applied, and only sourceInterval looks at the source again', async () => {
  const s = await scenario(worker);
  await s.apply({ app: [configMap('a', { v: '1' })] });
  s.kfDef({ app: [configMap('a', { v: '2' })] });
  await s.remove(configMap('a'));
  await s.reconcile();
  expect((await until(() => s.get(configMap('a')))).data).toEqual({ v: '1' });

  await s.apply({ app: [configMap('a', { v: '1' })] }, { sourceInterval: '300ms' });
  s.kfDef({ app: [configMap('a', { v: '3' })] });
  const status = await s.until((now) => now.revision === 2 && isTrue(now, 'Available'));
  expect(status).toMatchObject({ generation: 2, history: [{}, { cause: 'a source changed' }] });
  expect((await s.get(configMap('a'))).data).toEqual({ v: '3' });
  await s.delete();
});

test('an annotation on the live object lets a hot fix stand', async () => {
  const s = await scenario(worker);
  await s.apply({ app: [configMap('a'), configMap('b')] });
  const hold = (name, key) =>
    s.patch(configMap(name), { metadata: { annotations: { [key]: 'disabled' } }, data: { key: 'fix' } });
  const fixes = [await hold('a', 'kfkeep.dev/reconcile'), await hold('b', 'kustomize.toolkit.fluxcd.io/reconcile')];
  await s.until(({ held }) => held?.count === 2);
  const status = await s.apply({ app: [configMap('a', { key: 'new' })] });
  expect(status.held.items).toEqual([
    { object: `ConfigMap ${s.namespace}/a`, message: 'kfkeep.dev/reconcile: disabled' },
  ]);
  expect([await s.get(configMap('a')), await s.get(configMap('b'))]).toEqual(fixes);
  await s.patch(configMap('a'), { metadata: { annotations: null } });
  await until(async () => (await s.get(configMap('a'))).data.key === 'new');
});

test('with detection only, drift is reported and stays, and a new revision still applies', async () => {
  const s = await scenario(worker);
  const spec = { driftDetection: { mode: 'warn' } };
  await s.apply({ app: [configMap('a'), configMap('b')] }, spec);
  await s.patch(configMap('a'), { data: { key: 'theirs' } }, { manager: 'someone' });
  await s.remove(configMap('b'));
  await s.until(({ drifted }) => drifted?.count === 2);
  const status = await s.reconcile();
  expect(status.drifted.items[0]).toEqual({ object: `ConfigMap ${s.namespace}/a`, message: 'changed by someone' });
  expect(condition(status, 'Degraded')).toMatchObject({ status: 'True', reason: 'Drifted' });
  expect([(await s.get(configMap('a'))).data.key, await s.get(configMap('b'))]).toEqual(['theirs', undefined]);
  expect(
    (await s.apply({ app: [configMap('a', { key: '2' }), configMap('b', { key: '2' })] }, spec)).drifted,
  ).toBeUndefined();
});
