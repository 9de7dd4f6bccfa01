import { startWorker, uniqueName, until } from '../support/index.ts';
import { condition, configMap, inNamespace, isTrue, namespaceOf, scenario } from '../support/scenario.ts';

let worker;
beforeAll(async () => (worker = await startWorker()));

async function pair() {
  const first = await scenario(worker, { name: 'first' });
  return [first, await scenario(worker, { name: 'second', namespace: first.namespace })];
}

test('two KfDefs with repos and applications of the same names get their own files', async () => {
  const [first, second] = await pair();
  await Promise.all([first, second].map((s) => s.apply({ app: [configMap(s.id.name, { of: s.id.name })] })));
  for (const s of [first, second]) expect((await s.get(configMap(s.id.name))).data).toEqual({ of: s.id.name });
});

test('an object that both render alike stays until the last lets go, and is then the other one to shape', async () => {
  const [first, second] = await pair();
  const both = configMap('both', { a: '1', b: '2' });
  await first.apply({ app: [both] });
  const uid = await first.uid(both);
  expect((await second.apply({ app: [both] })).adopted).toBeUndefined();
  await first.delete();
  await second.apply({ app: [configMap('both', { a: '1' })] });
  expect(await second.get(both)).toMatchObject({ metadata: { uid } });
  expect((await second.get(both)).data).toEqual({ a: '1' });
  await second.delete();
  expect(await second.get(both)).toBeUndefined();
});

test('if they disagree the first keeps it, the second names the first, and nothing flaps', async () => {
  const [first, second] = await pair();
  const of = (s) => configMap('both', { of: s.id.name });
  await first.apply({ app: [of(first)] });
  await expect(second.apply({ app: [of(second)] })).rejects.toThrow(`KfDef ${first.namespace}/first`);
  expect(condition(await second.status(), 'Degraded')).toMatchObject({ status: 'True', reason: 'SharedConflict' });
  const mark = await worker.kubernetes.audit.mark();
  for (const s of [first, second, first]) await s.reconcile();
  expect(await worker.kubernetes.audit.writesSince(mark, { user: worker.user })).toEqual([]);

  await first.wait(await first.client.suspend(first.id));
  await first.remove(of(first));
  await second.reconcile();
  expect(await first.get(of(first))).toBeUndefined();
  await first.wait(await first.client.resume(first.id));
  expect((await until(() => first.get(of(first)))).data).toEqual({ of: 'first' });

  await second.reconcile();
  await first.delete();
  await second.until((status) => isTrue(status, 'Available'));
  expect((await second.get(of(second))).data).toEqual({ of: 'second' });
});

test("a namespace that holds another KfDef's object outlasts even a delete of data", async () => {
  const [first, second] = await pair();
  const name = uniqueName('shared');
  await first.apply({ app: [namespaceOf(name)] });
  await second.apply({ app: [inNamespace(name, configMap('theirs'))] });
  expect((await first.delete({ deleteData: true })).kept.items).toEqual([
    { object: `Namespace ${name}`, message: `it holds ConfigMap ${name}/theirs` },
  ]);
  expect((await first.get(namespaceOf(name))).metadata.deletionTimestamp).toBeUndefined();
});

test('a KfDef that is deleted leaves no mark on a held object to stand in the way of the other', async () => {
  const [first, second] = await pair();
  for (const s of [first, second]) await s.apply({ app: [configMap('both')] });
  await first.patch(configMap('both'), { metadata: { annotations: { 'kfkeep.dev/reconcile': 'disabled' } } });
  await first.delete();
  await first.patch(configMap('both'), { metadata: { annotations: null } });
  await second.apply({ app: [configMap('both', { key: 'new' })] });
  expect((await second.get(configMap('both'))).data.key).toBe('new');
});
