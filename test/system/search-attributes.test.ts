import { searchAttributes } from '../../kfdef/messages.ts';
import { privateTemporal, startWorker, until } from '../support/index.ts';
import { configMap, type Scenario, scenario } from '../support/scenario.ts';

/** Those of kfkeep's search attributes that the workflow has. */
async function attributesOf(s: Scenario) {
  const described = await s.temporal.workflow.getHandle(s.workflowId).describe();
  const ours: string[] = Object.values(searchAttributes);
  return Object.fromEntries(Object.entries(described.searchAttributes).filter(([name]) => ours.includes(name)));
}

test('where the search attributes are registered, a workflow has them', async () => {
  const s = await scenario(await startWorker());
  await s.apply({ app: [configMap('settings')] });
  expect(await attributesOf(s)).toEqual({
    KfkeepCluster: [s.id.cluster],
    KfkeepNamespace: [s.namespace],
    KfkeepState: ['Available'],
  });
});

test('where the search attributes cannot be registered, a KfDef is kept and listed without them', async () => {
  // On SQLite a namespace has room for ten keywords.
  const temporal = await privateTemporal({ searchAttributes: Array.from({ length: 10 }, (_, n) => `Taken${n}`) });
  const worker = await startWorker({ temporal });
  expect(worker.output()).toContain('the search attributes are not registered');
  const s = await scenario(worker);
  await s.apply({ app: [configMap('settings')] });
  expect(await attributesOf(s)).toEqual({});
  await until(async () => {
    const listed = await s.client.list({ namespace: s.namespace });
    expect(listed).toMatchObject([{ name: 'demo', applications: [{ phase: 'Available' }] }]);
    return true;
  });
});
