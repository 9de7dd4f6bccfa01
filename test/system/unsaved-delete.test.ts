import { storeOf, storePath } from '../chaos/checker.ts';
import { configMap, pathOf } from '../chaos/manifests.ts';
import { startRig } from '../chaos/rig.ts';
import { sharedKubernetes, sharedTemporal, uniqueName, until } from '../support/index.ts';

test('a delete whose save has failed outlives its workflow once it has begun', async () => {
  const [kubernetes, temporal] = await Promise.all([sharedKubernetes(), sharedTemporal()]);
  const { api, cluster, proxy, client, kfkeep, apply } = await startRig(kubernetes, temporal, { count: 1 });
  const namespace = await api.createNamespace(uniqueName());
  const id = { cluster, namespace, name: 'demo' };
  const object = configMap(namespace, 'settings', { value: '1' });
  const recordOf = async () => storeOf(await api.list(storePath), namespace, id.name).record;
  await kfkeep.wait(await apply(id, { one: [object] }));
  await api.patch(pathOf(object), { metadata: { finalizers: ['chaos.test/wait'] } });

  const save = proxy.trap(({ point }) => point === 'record');
  await kfkeep.delete(id);
  (await save)!.refuse(500, 'etcdserver: leader changed');
  await until(async () => (await recordOf()).deleting);
  await client.workflow.getHandle(`${cluster}/${namespace}/${id.name}`).terminate();
  await kfkeep.restore({ cluster });
  expect((await kfkeep.status(id)).deletion).toBe('Deleting');

  await api.patch(pathOf(object), { metadata: { finalizers: null } });
  await until(async () => !(await recordOf()));
});
