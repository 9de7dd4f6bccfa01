import { rmSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { storePath } from '../chaos/checker.ts';
import { privateKubernetes, privateTemporal, startWorker, type TestWorker, until } from '../support/index.ts';
import { condition, configMap, isTrue, type Scenario, scenario, withMetadata } from '../support/scenario.ts';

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

test('lost Secrets are noticed at once and rebuilt, so that repairs and a rollback go on', async () => {
  const { demo, before } = await install();
  await demo.apply({ app: [stays, goes, configMap('added')] });
  await Promise.all((await demo.stored()).map(remove));
  await demo.until((status) => isTrue(status, 'Available') && /record was lost/.test(status.warnings.join()));
  await demo.remove(goes);
  await until(() => demo.get(goes));
  expect((await demo.wait(await demo.client.rollback(demo.id), 'available')).revision).toBe(3);
  await expectPruneAndDeleteToWork(demo, before[0].metadata.uid);
});

test('with the Secrets lost and nothing in memory, the marks tell a delete and an update what to remove', async () => {
  const first = await startWorker();
  const [{ demo: deleted }, { demo: updated }, { demo: gone }] = await Promise.all([1, 2, 3].map(() => install(first)));
  const copy = withMetadata(configMap('copy'), { labels: (await deleted.get(stays)).metadata.labels });
  await deleted.create(copy);
  await first.stop();
  for (const demo of [deleted, updated, gone]) await Promise.all((await demo.stored()).map(remove));
  rmSync(gone.repo, { recursive: true });
  const receipts = [await deleted.client.delete(deleted.id), await updated.send({ app: [stays] })];
  await startWorker({ cluster: first.cluster });

  const { warnings } = await deleted.wait(receipts[0]);
  expect(warnings).toEqual([expect.stringMatching(/record was lost.*may be copies.*ConfigMap \S+\/copy/)]);
  expect([await deleted.get(stays), await deleted.get(goes), await deleted.stored()]).toEqual([
    undefined,
    undefined,
    [],
  ]);
  expect(await deleted.get(copy)).toBeDefined();

  const status = await updated.wait(receipts[1]);
  expect([status.revision, await updated.get(goes)]).toEqual([2, undefined]);
  expect(status.warnings).toContainEqual(expect.stringContaining('record was lost'));
  await expect(updated.wait(await updated.client.rollback(updated.id))).rejects.toThrow('no longer stored');

  await gone.client.reconcile(gone.id);
  await gone.until((now) => condition(now, 'Degraded').reason === 'BundleLost');
  await gone.delete();
  expect(await gone.get(stays)).toBeUndefined();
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

test("after the loss of Temporal's database and of the sources, restore brings back every decision", async () => {
  const temporal = await privateTemporal();
  const first = await startWorker({ temporal });
  const installs = await Promise.all([1, 2, 3, 4].map(() => install(first)));
  const [plain, suspended, undone, gated] = installs.map(({ demo }) => demo);
  await suspended.wait(await suspended.client.suspend(suspended.id));
  await undone.apply({ app: [stays, goes, configMap('added')] });
  await undone.wait(await undone.client.rollback(undone.id), 'available');
  await gated.send({ app: [stays] }, { approval: 'always' });
  const { plan } = await gated.until((status) => status.plan);
  await first.kill();
  await temporal.stop();
  for (const { demo } of installs) rmSync(demo.repo, { recursive: true });
  await Promise.all([plain, suspended].map((demo) => demo.remove(goes)));

  const second = await startWorker({ cluster: first.cluster });
  const again = await Promise.all(installs.map(({ demo }) => scenario(second, { namespace: demo.namespace })));
  const linesOf = async (...flags) => (await second.kfkeep(['restore', ...flags])).stdout.trim().split('\n');
  expect(await linesOf('--dry-run')).toEqual(again.map(() => expect.stringMatching(/would be restored$/)));
  await expect(again[0].client.status(plain.id)).rejects.toThrow('there is no KfDef');
  expect(await linesOf()).toEqual(again.map(() => expect.stringMatching(/is restored$/)));
  expect(await linesOf()).toEqual(again.map(() => expect.stringMatching(/has a workflow already$/)));

  expect(await Promise.all(again.slice(1).map((demo) => demo.status()))).toMatchObject([
    { suspended: true },
    { rollback: { from: 2, to: 1 }, revision: 3 },
    { plan },
  ]);
  await again[3].client.approve(gated.id, { plan: plan.id });
  await until(async () => (await plain.get(goes)) && !(await gated.get(goes)));
  expect([await suspended.get(goes), await undone.get(configMap('added'))]).toEqual([undefined, undefined]);
  await expectPruneAndDeleteToWork(again[0], installs[0].before[0].metadata.uid);
});
