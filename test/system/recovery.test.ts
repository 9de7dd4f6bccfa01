import { gzipSync } from 'node:zlib';
import { storePath } from '../chaos/checker.ts';
import { privateKubernetes, privateTemporal, startWorker, type TestWorker, until } from '../support/index.ts';
import { condition, configMap, isTrue, type Scenario, scenario } from '../support/scenario.ts';

const [stays, goes] = [configMap('stays'), configMap('goes')];
let worker: TestWorker;

beforeAll(async () => {
  worker = await startWorker();
});

async function install(on = worker) {
  const demo = await scenario(on);
  await demo.apply({ app: [stays, goes] });
  return { demo, before: await Promise.all([demo.get(stays), demo.get(goes)]) };
}

async function expectPruneAndDeleteToWork(demo: Scenario, uid: string) {
  await demo.apply({ app: [stays] });
  expect([await demo.uid(stays), await demo.uid(goes)]).toEqual([uid, undefined]);
  await demo.delete();
  expect(await demo.get(stays)).toBeUndefined();
  expect(await demo.stored()).toEqual([]);
}

const storedAs = async (demo: Scenario, type: string) =>
  (await demo.stored()).filter((secret) => secret.type === `kfkeep.dev/${type}`);
const remove = ({ metadata }) => worker.kubernetes.api.delete(`${storePath}/${metadata.name}`);

test.each([
  ['cancel', 'CANCELLED'],
  ['terminate', 'TERMINATED'],
] as const)('%s leaves the cluster as it is, and a new apply carries on', async (how, end) => {
  const { demo, before } = await install();
  const handle = demo.temporal.workflow.getHandle(demo.workflowId);
  await handle[how]();
  await until(async () => (await handle.describe()).status.name === end);
  expect(await Promise.all([demo.get(stays), demo.get(goes)])).toEqual(before);
  await expectPruneAndDeleteToWork(demo, before[0].metadata.uid);
});

test('lost bundles are generated again, and status says so', async () => {
  const { demo, before } = await install();
  await Promise.all((await storedAs(demo, 'bundle')).map(remove));
  await demo.client.reconcile(demo.id);
  await demo.until((status) => isTrue(status, 'Available') && /bundles were lost/.test(status.warnings.join()));
  expect(await storedAs(demo, 'bundle')).toHaveLength(1);
  await expectPruneAndDeleteToWork(demo, before[0].metadata.uid);
});

test('a lost record is made anew, and status says so', async () => {
  const { demo, before } = await install();
  await Promise.all((await storedAs(demo, 'record')).map(remove));
  await demo.client.reconcile(demo.id);
  await demo.until((status) => isTrue(status, 'Available') && /record was lost/.test(status.warnings.join()));
  await expectPruneAndDeleteToWork(demo, before[0].metadata.uid);
});

test('a damaged record stops all writes until it is deleted, as its message says', async () => {
  const { demo, before } = await install();
  const [record] = await storedAs(demo, 'record');
  await worker.kubernetes.api.patch(`${storePath}/${record.metadata.name}`, { data: { gzip: btoa('damaged') } });
  await demo.client.reconcile(demo.id);
  const status = await demo.until((it) => isTrue(it, 'Degraded'));
  expect(condition(status, 'Degraded')).toMatchObject({
    reason: 'RecordDamaged',
    message: expect.stringContaining(record.metadata.name),
  });
  expect(await Promise.all([demo.get(stays), demo.get(goes)])).toEqual(before);

  await remove(record);
  await demo.client.reconcile(demo.id);
  await demo.until((it) => isTrue(it, 'Available'));
  await expectPruneAndDeleteToWork(demo, before[0].metadata.uid);
});

test('a worker with nothing in memory finds a damaged bundle, and another cluster', async () => {
  const [first, other] = await Promise.all([startWorker(), privateKubernetes({ simulator: false })]);
  const { demo, before } = await install(first);
  await first.stop();

  // It is well formed, and would prune everything if it were believed.
  const [{ metadata, type }] = await storedAs(demo, 'bundle');
  const empty = gzipSync(JSON.stringify({ format: 1, objects: [], sensitive: [], mode: 'plain' })).toString('base64');
  await remove({ metadata });
  const damaged = { metadata: { name: metadata.name, labels: metadata.labels }, type, data: { gzip: empty } };
  await worker.kubernetes.api.create(storePath, damaged);
  const second = await startWorker({ cluster: first.cluster });
  await demo.client.reconcile(demo.id);
  await demo.until((status) => isTrue(status, 'Available') && /bundles were lost/.test(status.warnings.join()));
  expect((await storedAs(demo, 'bundle'))[0].data.gzip).not.toBe(empty);
  expect(await Promise.all([demo.get(stays), demo.get(goes)])).toEqual(before);
  await second.stop();

  const misdirected = await startWorker({ cluster: first.cluster, kubernetes: other });
  await demo.send({ app: [stays] });
  const status = await demo.until((it) => isTrue(it, 'Degraded'));
  expect(condition(status, 'Degraded')).toMatchObject({
    reason: 'WrongCluster',
    message: expect.stringContaining('kfkeep rebind'),
  });
  expect(await other.audit.writesSince(0, { user: misdirected.user })).toEqual([]);

  expect(await misdirected.kfkeep(['rebind', 'demo', '-n', demo.namespace])).toMatchObject({ code: 0 });
  await demo.until((it) => isTrue(it, 'Available'));
  expect(await other.api.get(demo.path(stays))).toBeDefined();
  expect(await Promise.all([demo.get(stays), demo.get(goes)])).toEqual(before);
});

test("after the loss of Temporal's database, an apply finds the record, and prune and delete work", async () => {
  const temporal = await privateTemporal();
  const first = await startWorker({ temporal });
  const { demo, before } = await install(first);
  await first.kill();
  await temporal.stop();

  await startWorker({ cluster: first.cluster });
  const again = await scenario({ ...first, temporal: worker.temporal }, { namespace: demo.namespace });
  await expectPruneAndDeleteToWork(again, before[0].metadata.uid);
});
