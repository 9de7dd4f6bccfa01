import { storeOf, storePath } from '../chaos/checker.ts';
import { configMap, pathOf } from '../chaos/manifests.ts';
import type { Point } from '../chaos/proxy.ts';
import { type Rig, startRig } from '../chaos/rig.ts';
import { sharedKubernetes, sharedTemporal, startWorker, uniqueName, until } from '../support/index.ts';

// One worker is stopped with a request of each KfDef on the wire. Another carries the KfDefs on. Then the requests land,
// and the first worker wakes. The interval is the default five minutes, so no timed pass comes to the rescue.
let rig: Rig;
const stale: Record<string, Awaited<ReturnType<typeof catchRequest>> & { code?: number }> = {};

type Content = Record<string, string>;

const marksOn = (object) => Object.keys(object.metadata.labels ?? {}).filter((key) => key.includes('kfkeep.dev'));

/**
 * Installs `first`, and holds the request at `point` of the update to `second`. Each maps ConfigMaps to values. Before
 * that, the KfDef `other` holds one called `shared`, and nobody holds one called `unclaimed`.
 */
async function catchRequest(point: Point, first: Content, second: Content, third: Content | 'delete') {
  const id = { cluster: rig.cluster, namespace: uniqueName('ns'), name: 'demo' };
  const send = (content: Content, to = id) =>
    rig.apply(to, { app: Object.entries(content).map(([name, value]) => configMap(id.namespace, name, { value })) });
  await rig.kfkeep.wait(await send(first));
  if (second.shared) await rig.kfkeep.wait(await send({ shared: second.shared }, { ...id, name: 'other' }));
  if (second.unclaimed)
    await rig.api.create(`/api/v1/namespaces/${id.namespace}/configmaps`, configMap(id.namespace, 'unclaimed', {}));
  const caught = rig.proxy.trap((it) => it.point === point && it.subject.includes(id.namespace));
  return {
    catch: async () => (await Promise.all([caught, send(second)]))[0]!,
    moveOn: async () => rig.kfkeep.wait(await (third === 'delete' ? rig.kfkeep.delete(id) : send(third))),
    get: (name: string) => rig.api.get(pathOf(configMap(id.namespace, name, {}))),
    store: async () => storeOf(await rig.api.list(storePath), id.namespace, id.name),
  };
}

beforeAll(async () => {
  rig = await startRig(await sharedKubernetes(), await sharedTemporal(), { count: 1 });
  const cases: Record<string, Parameters<typeof catchRequest>> = {
    update: ['write', { a: '1' }, { a: '2' }, { a: '3' }],
    delete: ['delete', { a: '1', b: '1' }, { a: '1' }, { a: '1', b: '1' }],
    record: ['record', { a: '1' }, { a: '2' }, { a: '3' }],
    create: ['write', { a: '1' }, { a: '1', late: '1' }, { a: '3' }],
    createAfterDelete: ['write', { a: '1' }, { a: '1', late: '1' }, 'delete'],
    markAfterDelete: ['write', { a: '1' }, { a: '1', shared: '1' }, 'delete'],
    adoptionAfterDelete: ['write', { a: '1' }, { a: '1', unclaimed: '1' }, 'delete'],
    bundleAfterDelete: ['bundle', { a: '1' }, { a: '2' }, 'delete'],
  };
  const names = Object.keys(cases);
  await Promise.all(names.map(async (name) => (stale[name] = await catchRequest(...cases[name]))));
  const requests = await Promise.all(names.map((name) => stale[name].catch()));

  rig.workers.signal(0, 'SIGSTOP');
  await startWorker({ cluster: rig.cluster });
  await Promise.all(names.map((name) => stale[name].moveOn()));
  for (const [index, name] of names.entries()) stale[name].code = await requests[index].land();
  rig.workers.signal(0, 'SIGCONT');
  await Promise.all(requests.map((request) => request.pass()));
});

test('its late update is refused', async () => {
  expect(stale.update.code).toBe(409);
  expect((await stale.update.get('a')).data.value).toBe('3');
});

test('its late delete of an object that is wanted again is refused', async () => {
  expect(stale.delete.code).toBe(409);
  expect(await stale.delete.get('b')).toBeDefined();
});

test('its late write of the record is refused', async () => {
  expect(stale.record.code).toBe(409);
  expect((await stale.record.get('a')).data.value).toBe('3');
});

test('its late create is undone', async () => {
  expect(stale.create.code).toBe(201);
  await until(async () => !(await stale.create.get('late')));
  await until(async () => Object.keys((await stale.create.store()).record.objects).length === 1);
});

test('its late create is undone after the KfDef has been deleted', async () => {
  expect(stale.createAfterDelete.code).toBe(201);
  await until(async () => !(await stale.createAfterDelete.get('late')));
  expect((await stale.createAfterDelete.store()).own).toEqual([]);
});

test('its late mark on a shared object comes off after the KfDef has been deleted', async () => {
  expect(stale.markAfterDelete.code).toBe(200);
  await until(async () => marksOn(await stale.markAfterDelete.get('shared')).length === 2);
  expect(marksOn(await stale.markAfterDelete.get('shared'))).toContainEqual(expect.stringMatching(/\/other$/));
});

test('an object that it adopts after the KfDef has been deleted is let go, and stays', async () => {
  expect(stale.adoptionAfterDelete.code).toBe(200);
  await until(async () => marksOn(await stale.adoptionAfterDelete.get('unclaimed')).length === 0);
});

test('its late bundle is removed after the KfDef has been deleted', async () => {
  expect(stale.bundleAfterDelete.code).toBe(201);
  await until(async () => (await stale.bundleAfterDelete.store()).own.length === 0);
});

test('a create that lands after a teardown has looked, and before it has begun, is removed by the teardown', async () => {
  const lone = await startRig(await sharedKubernetes(), await sharedTemporal(), { count: 1 });
  const id = { cluster: lone.cluster, namespace: uniqueName('ns'), name: 'demo' };
  const trap = (point: Point) => lone.proxy.trap((it) => it.point === point && it.subject.includes(id.namespace));
  const late = configMap(id.namespace, 'late', {});
  await lone.api.createNamespace(id.namespace);
  const [create] = await Promise.all([trap('write'), lone.apply(id, { app: [late] })]);
  const [begin, deletion] = await Promise.all([trap('record'), lone.kfkeep.delete(id)]);

  expect(await create!.land()).toBe(201);
  await begin!.pass();
  await lone.kfkeep.wait(deletion);
  expect(await lone.api.get(pathOf(late))).toBeUndefined();
});
