import { configMap, filesOf, kfDefOf, pathOf } from '../chaos/manifests.ts';
import { type Rig, startRig } from '../chaos/rig.ts';
import { archiveOf, type Source } from '../chaos/source-server.ts';
import { sharedKubernetes, sharedTemporal, uniqueName, until } from '../support/index.ts';

// A pass gives each step that has failed another try. These begin one while such a try is already running.
let rig: Rig;

beforeAll(async () => {
  rig = await startRig(await sharedKubernetes(), await sharedTemporal(), { count: 1 });
});

const newId = () => ({ cluster: rig.cluster, namespace: uniqueName('ns'), name: 'demo' });
const wait = (receipt) => rig.kfkeep.wait(receipt, { signal: AbortSignal.timeout(60_000) });

async function beginPass(id) {
  const { requestId } = await rig.kfkeep.reconcile(id);
  await until(async () => (await rig.kfkeep.status(id)).requests.some((request) => request.id === requestId));
}

test('an update ends although a pass began during the second try to open its record', async () => {
  const id = newId();
  const trapRecord = () => rig.proxy.trap((it) => it.point === 'record' && it.subject.includes(id.namespace));
  const [first, second] = [trapRecord(), trapRecord()];
  const receipt = await rig.apply(id, { app: [configMap(id.namespace, 'settings', { value: 'one' })] });
  await (await first)!.suffer('500', 0);
  const retry = (await second)!;
  await beginPass(id);
  await retry.pass();

  expect((await wait(receipt)).requests[0].outcome).toBe('Done');
});

test('a repo is pinned once although a pass began during the second try to fetch it', async () => {
  const id = newId();
  const [pinned, later] = ['pinned', 'later'].map((value) => configMap(id.namespace, 'settings', { value }));
  const source: Source = { state: 'down', archives: [pinned, later].map((it) => archiveOf(filesOf({ app: [it] }))) };
  const receipt = await rig.kfkeep.apply(kfDefOf(id, rig.publish(source), ['app']), { cluster: rig.cluster });
  await until(async () => (await rig.kfkeep.status(id)).applications[0]?.reason === 'SourceUnavailable');
  source.state = 'slow';
  await until(() => source.archives.length === 1);
  const { requests } = source;
  await beginPass(id);
  await wait(receipt);

  expect(source.requests).toBe(requests);
  expect((await rig.api.get(pathOf(pinned))).data).toEqual(pinned.data);
});

test('a pass and a delete end although every list of a kind is refused while its cache starts', async () => {
  const id = newId();
  const objects = ['a', 'b'].map((name) => configMap(id.namespace, name, {}));
  await wait(await rig.apply(id, { app: objects }));
  let refused = 0;
  rig.proxy.add((it) => {
    if (!it.subject.includes(`/${id.namespace}/configmaps?labelSelector`)) return undefined;
    refused++;
    return Promise.resolve(it.refuse(429, 'storage is (re)initializing'));
  });

  await wait(await rig.kfkeep.reconcile(id));
  await wait(await rig.kfkeep.delete(id));
  expect(refused).toBeGreaterThan(0);
  expect(await rig.api.get(pathOf(objects[0]))).toBeUndefined();
});
