import pLimit from 'p-limit';
import { storeOf, storePath } from '../chaos/checker.ts';
import { isFullSize, longLifeTimeoutMs, measureLife, reportFigures } from '../chaos/histories.ts';
import { configMap, pathOf } from '../chaos/manifests.ts';
import { type Rig, startRig } from '../chaos/rig.ts';
import { sharedKubernetes, sharedTemporal, uniqueName, until } from '../support/index.ts';

let rig: Rig;

beforeAll(async () => {
  rig = await startRig(await sharedKubernetes(), await sharedTemporal(), { count: 1 });
});

async function install(spec = {}) {
  const id = { cluster: rig.cluster, namespace: uniqueName('ns'), name: 'demo' };
  const settings = (value: number) => configMap(id.namespace, 'settings', { value: String(value) });
  const update = (value: number) => rig.apply(id, { app: [settings(value)] }, spec);
  await rig.kfkeep.wait(await update(0));
  const handle = rig.client.workflow.getHandle(`${id.cluster}/${id.namespace}/${id.name}`);
  return {
    id,
    handle,
    update,
    path: pathOf(settings(0)),
    life: () => measureLife(rig.client, handle.workflowId),
    /** It is refused, but fills history as fast as hundreds of ordinary signals. */
    bulkySignal: () => handle.signal('resume', 'x'.repeat(400_000)),
  };
}

const signals = isFullSize ? 5000 : 200;

test(
  `a storm of ${signals} signals loses no update across continue-as-new`,
  async () => {
    const { id, update, path, life, bulkySignal } = await install();
    const limit = pLimit(20);
    const started = Date.now();
    const updates = signals / 25;
    let last;
    for (let value = 1; value <= updates; value++) {
      const noise = Array.from({ length: 24 }, (_, index) =>
        limit(() => (!isFullSize && index % 8 === 0 ? bulkySignal() : rig.kfkeep.reconcile(id))),
      );
      [last] = await Promise.all([update(value), ...noise]);
    }
    const status = await rig.kfkeep.wait(last);

    expect(status.generation).toBe(1 + updates);
    expect((await rig.api.get(path)).data.value).toBe(String(updates));
    const figures = await life();
    reportFigures('Storm', { ...figures, seconds: (Date.now() - started) / 1000 });
    expect(figures.signals).toBeGreaterThan(signals);
    expect(figures.runs).toBeGreaterThan(1);
    expect(figures.mostEvents).toBeLessThan(10_000);
    expect(figures.largestState).toBeLessThan(30_000);
  },
  longLifeTimeoutMs,
);

test('a delete, and an update behind it, outlast continue-as-new', async () => {
  const { id, handle, update, path, bulkySignal } = await install();
  const { uid } = (await rig.api.get(path)).metadata;
  const allowDeletes = rig.proxy.add((it) =>
    it.point === 'delete' && it.subject.includes(id.namespace) ? it.suffer('500', 0) : undefined,
  );
  const { runId } = await handle.describe();
  const deletion = await rig.kfkeep.delete(id);
  const next = await update(1);
  for (let count = 0; count < 22; count++) await bulkySignal();
  await until(async () => (await handle.describe()).runId !== runId);
  expect((await rig.api.get(path)).metadata.uid).toBe(uid);
  allowDeletes();

  const { requests } = await rig.kfkeep.wait(next);
  expect(requests.find((request) => request.id === deletion.requestId)?.outcome).toBe('Done');
  const live = await rig.api.get(path);
  expect(live.metadata.uid).not.toBe(uid);
  expect(live.data.value).toBe('1');
  await rig.kfkeep.wait(await rig.kfkeep.delete(id));
  expect(storeOf(await rig.api.list(storePath), id.namespace, id.name).own).toEqual([]);
});

const [passes, timedPasses] = isFullSize ? [10_000, 200] : [45, 40];

test(
  `${passes} passes keep history and state bounded`,
  async () => {
    const { id, life } = await install({ interval: '100ms' });
    const started = Date.now();
    const { head } = storeOf(await rig.api.list(storePath), id.namespace, id.name);
    const holder = head.metadata.labels['kfkeep.dev/holder'];
    let seen = 0;
    // A pass lists the KfDef's bundles once. Past the timed ones, each asks for the next, to save time.
    const stop = rig.proxy.add(({ incoming }) => {
      const isPass = incoming.url!.split('?')[0].endsWith('/secrets') && incoming.url!.includes(holder);
      if (isPass && ++seen > timedPasses) rig.kfkeep.reconcile(id).catch(() => {});
      return undefined;
    });
    await until(() => seen >= passes, { timeoutMs: longLifeTimeoutMs });
    stop();
    await rig.kfkeep.wait(await rig.kfkeep.suspend(id));

    const figures = await life();
    reportFigures('Passes', { ...figures, seconds: (Date.now() - started) / 1000 });
    expect(figures.passes).toBeGreaterThanOrEqual(passes);
    expect(figures.runs).toBeGreaterThan(1);
    expect(figures.mostEvents).toBeLessThan(isFullSize ? 5000 : 400);
    expect(figures.largestState).toBeLessThan(30_000);
  },
  longLifeTimeoutMs,
);
