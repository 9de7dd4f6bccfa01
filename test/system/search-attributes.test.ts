import { searchAttributes } from '../../kfdef/messages.ts';
import { privateTemporal, startWorker, until } from '../support/index.ts';
import { configMap, scenario } from '../support/scenario.ts';

test('where the search attributes cannot be registered, a KfDef is kept and listed without them', async () => {
  // On SQLite a namespace has room for ten keywords.
  const temporal = await privateTemporal({ searchAttributes: Array.from({ length: 10 }, (_, n) => `Taken${n}`) });
  const worker = await startWorker({ temporal });
  expect(worker.output()).toContain('the search attributes are not registered');
  const s = await scenario(worker);
  await s.apply({ app: [configMap('settings')] });
  const described = await s.temporal.workflow.getHandle(s.workflowId).describe();
  expect(Object.keys(described.searchAttributes)).not.toContain(searchAttributes.condition);
  await until(async () => {
    const listed = await s.client.list({ namespace: s.namespace });
    expect(listed).toMatchObject([{ name: 'demo', applications: [{ phase: 'Available' }] }]);
    return true;
  });
});
