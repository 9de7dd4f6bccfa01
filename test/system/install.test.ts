import { createServer } from 'node:http';
import { join } from 'node:path';
import { create as pack } from 'tar';
import { atEndOfFile, startWorker, temporal, uniqueName, until, writeRepo } from '../support/index.ts';
import {
  application,
  configMap,
  customKind,
  deployment,
  held,
  inNamespace,
  isTrue,
  job,
  namespaceOf,
  scenario,
  secret,
  service,
  webhook,
} from '../support/scenario.ts';

let worker;
beforeAll(async () => (worker = await startWorker()));

/** Serves a directory as a tarball, and answers only once `release` has been called. */
async function slowSource(dir: string) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const server = createServer(
    (_, response) => void released.then(() => pack({ cwd: dir, gzip: true }, ['.']).pipe(response)),
  );
  await new Promise((resolve) => server.listen(0, '127.0.0.1', () => resolve(0)));
  atEndOfFile(() => server.close().closeAllConnections());
  return { uri: `http://127.0.0.1:${server.address().port}/slow.tar.gz`, release };
}

function fromSecondRepo(kfDef, name: string, uri: string) {
  kfDef.spec.repos.push({ name: 'second', uri });
  kfDef.spec.applications.find((entry) => entry.name === name).kustomizeConfig.repoRef.name = 'second';
  return kfDef;
}

test('a custom resource listed before its CRD, in another application, installs', async () => {
  const s = await scenario(worker);
  const { crd, resource } = customKind();
  const status = await s.apply({ first: [resource('one')], second: [crd, deployment('controller')] });
  expect(status).toMatchObject({ generation: 1, observedGeneration: 1, revision: 1 });
  expect(status.applications).toMatchObject([
    { name: 'first', phase: 'Available', objects: 1, mode: 'plain' },
    { name: 'second', phase: 'Available', objects: 2 },
  ]);
  expect((await s.get(resource('one'))).spec).toEqual({ size: 1 });
  expect((await s.get(namespaceOf(s.namespace))).metadata.labels).toEqual({
    'kubernetes.io/metadata.name': s.namespace,
  });
});

test('applying the same again, and a further pass, write nothing, on a fresh worker too', async () => {
  const first = await startWorker();
  const s = await scenario(first);
  const { crd, resource } = customKind();
  const applications = {
    a: [crd, resource('one'), deployment('web'), secret('key', { a: 'b' }), job('once'), service('web')],
  };
  await s.apply(applications);
  const { audit } = worker.kubernetes;
  const mark = await audit.mark();
  expect(await s.apply(applications)).toMatchObject({ generation: 2, revision: 1 });
  await s.reconcile();
  await first.stop();
  const fresh = await startWorker({ cluster: first.cluster });
  await s.reconcile();
  expect(await s.apply(applications)).toMatchObject({ generation: 3, revision: 1 });
  expect((await audit.since(mark, { user: fresh.user })).length).toBeGreaterThan(0);
  for (const { user } of [first, fresh]) expect(await audit.writesSince(mark, { user })).toEqual([]);
  await fresh.stop();
});

test('a worker killed in mid-install is replaced by one with an empty disk, which leaves finished work alone', async () => {
  const first = await startWorker();
  const s = await scenario(first);
  const gate = held(deployment('gate'));
  const receipt = await s.send(
    { done: [configMap('done')], gate: [gate], late: [configMap('late')] },
    { dependsOn: { late: ['gate'] } },
  );
  await s.until(
    (status) => application(status, 'done')?.phase === 'Available' && application(status, 'gate').phase === 'Applied',
  );
  await first.kill();
  const mark = await worker.kubernetes.audit.mark();
  await s.setReady(gate);
  const second = await startWorker({ cluster: first.cluster });
  await s.wait(receipt);
  const writes = await worker.kubernetes.audit.writesSince(mark, { user: second.user });
  expect(
    writes.filter(({ objectRef }) => objectRef.namespace === s.namespace).map(({ objectRef }) => objectRef.name),
  ).toEqual(['late']);
  await second.stop();
});

test("update and delete work from Temporal's own CLI, and a malformed signal changes nothing", async () => {
  const s = await scenario(worker);
  await s.apply({ a: [configMap('a', { v: '1' })] });
  const signal = async (name, ...inputs) => {
    const args = inputs.flatMap((input) => ['--input', JSON.stringify(input)]);
    expect(await temporal(['workflow', 'signal', '-w', s.workflowId, '--name', name, ...args])).toMatchObject({
      code: 0,
    });
  };
  await signal('update', { kind: 'KfDef', spec: 3 }, { requestId: 'bad' });
  await signal('delete', { orphen: true });
  await signal('update', { ...s.kfDef({ a: [configMap('a', { v: '2' })] }), metadata: { name: 'other' } });
  const refused = await s.until(({ requests }) => requests.length === 4);
  expect(refused.requests.slice(1)).toMatchObject([
    { id: 'bad', outcome: 'Refused' },
    { outcome: 'Refused', message: 'delete has no option "orphen"' },
    { outcome: 'Refused', message: expect.stringContaining('/other') },
  ]);
  expect(refused.generation).toBe(1);

  await signal('update', s.kfDef({ a: [configMap('a', { v: '2' })] }));
  await s.until((status) => status.observedGeneration === 2 && isTrue(status, 'Available'));
  expect((await s.get(configMap('a'))).data).toEqual({ v: '2' });
  await signal('delete');
  expect(await s.temporal.workflow.getHandle(s.workflowId).result()).toMatchObject({ deletion: 'Deleted' });
  expect(await s.get(configMap('a'))).toBeUndefined();
});

test('bad input names its cause, and changes nothing that was installed', async () => {
  const s = await scenario(worker);
  const good = s.kfDef({ a: [configMap('a')] });
  await s.apply({ a: [configMap('a')] });
  const before = await s.get(configMap('a'));
  const apply = (input) =>
    worker.kfkeep(['apply', '-f', '-'], { input: typeof input === 'string' ? input : JSON.stringify(input) });
  const withRef = (repoRef) => ({
    ...good,
    spec: { ...good.spec, applications: [{ name: 'a', kustomizeConfig: { repoRef } }] },
  });

  expect(await apply('kind: KfDef\nspec: [')).toMatchObject({ code: 2, stderr: expect.stringMatching(/:\d+: /) });
  expect(await apply(withRef({ name: 'mian', path: 'a' }))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"mian"'),
  });
  expect(await apply(withRef({ name: 'main', path: 'nowhere' }))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('nowhere'),
  });
  writeRepo({ 'kustomization.yaml': 'resources: [0.json]\npatches: [{patch: "nonsense"}]' }, join(s.repo, 'a'));
  expect(await apply(good)).toMatchObject({ code: 1, stderr: expect.stringContaining('unable to parse') });

  const status = await s.status();
  expect(application(status, 'a')).toMatchObject({ phase: 'Failed', reason: 'BuildFailed' });
  expect(status.revision).toBe(1);
  expect(await s.get(configMap('a'))).toEqual(before);
});

test('a workload waits for its namespace and its mutating webhook, even when they render last; CRDs go ahead', async () => {
  const s = await scenario(worker);
  const { crd } = customKind();
  const mesh = uniqueName('mesh');
  const injector = webhook('Mutating', mesh, { namespaceSelector: { matchLabels: { mesh } } });
  const kfDef = s.kfDef({
    app: [crd, inNamespace(mesh, deployment('web'))],
    mesh: [namespaceOf(mesh, { mesh }), injector],
  });
  const source = await slowSource(s.repo);
  await worker.kubernetes.api.createNamespace(mesh);
  const mark = await worker.kubernetes.audit.mark();
  const receipt = await s.client.apply(fromSecondRepo(kfDef, 'mesh', source.uri), { cluster: worker.cluster });
  await until(() => s.get(crd));
  source.release();
  expect((await s.wait(receipt)).adopted.items).toMatchObject([{ object: `Namespace ${mesh}` }]);

  const writes = await worker.kubernetes.audit.writesSince(mark, { user: worker.user });
  const of = (resource) =>
    writes.find(
      ({ objectRef }) => objectRef.resource === resource && [objectRef.name, objectRef.namespace].includes(mesh),
    );
  for (const first of ['namespaces', 'mutatingwebhookconfigurations'])
    expect(of(first).answeredAt < of('deployments').receivedAt).toBe(true);
});

test('a source that hangs holds the other applications back only for a bounded time', async () => {
  const s = await scenario(worker);
  const source = await slowSource(s.repo);
  const kfDef = fromSecondRepo(
    s.kfDef({ quick: [configMap('quick')], slow: [configMap('slow')] }, { timeout: '2s' }),
    'slow',
    source.uri,
  );
  await s.client.apply(kfDef, { cluster: worker.cluster });
  const status = await s.until((now) => application(now, 'quick')?.phase === 'Available' && isTrue(now, 'Degraded'));
  expect(application(status, 'slow').phase).toBe('Fetching');
  source.release();
  await s.until((now) => isTrue(now, 'Available') && !isTrue(now, 'Degraded'));
});

test('when two applications render one object, the later in the file wins', async () => {
  const s = await scenario(worker);
  await s.apply({ early: [configMap('both', { from: 'early' })], late: [configMap('both', { from: 'late' })] });
  expect((await s.get(configMap('both'))).data).toEqual({ from: 'late' });
});

test('substituted values come from the cluster, and a missing Secret is waited for', async () => {
  const s = await scenario(worker);
  const kfDef = s.kfDef({ a: [configMap('a')] }, { substituteFrom: [{ kind: 'Secret', name: 'values' }] });
  const patch = JSON.stringify(configMap('a', { key: '${DOMAIN}' }));
  kfDef.spec.applications[0].kustomizeConfig.patches = [{ patch }];
  const receipt = await s.client.apply(kfDef, { cluster: worker.cluster });
  await s.until((status) => application(status, 'a')?.reason === 'ReferenceMissing');
  await s.create(namespaceOf(s.namespace)).catch(() => {});
  await s.create(secret('values', { DOMAIN: 'example.org' }));
  await s.wait(receipt);
  expect((await s.get(configMap('a'))).data.key).toBe('example.org');
});

test('text that YAML takes for a line break reaches the cluster as it is', async () => {
  const s = await scenario(worker);
  const yaml = String.raw`{apiVersion: v1, kind: ConfigMap, metadata: {name: odd}, data: {a: "y \u2028 z"}}`;
  await s.apply({ app: { 'kustomization.yaml': 'resources: [odd.yaml]', 'odd.yaml': yaml } });
  expect((await s.get(configMap('odd'))).data).toEqual({ a: 'y \u2028 z' });
});
