import { Client, Connection } from '@temporalio/client';
import { longPoll } from '../../client/calls.ts';
import { atEndOfFile, sharedTemporal, uniqueName } from '../support/index.ts';

test('a wait for a result makes one call, and no burst of them as its time runs out', async () => {
  let polls = 0;
  const count = (call, next) => {
    if (call.method_definition.path.endsWith('/GetWorkflowExecutionHistory')) polls += 1;
    return next(call);
  };
  const connection = await Connection.connect({ address: (await sharedTemporal()).address, interceptors: [count] });
  atEndOfFile(() => connection.close());
  const temporal = new Client({ connection });
  const handle = await temporal.workflow.start('unserved', { workflowId: uniqueName(), taskQueue: uniqueName() });
  const waiting = longPoll(temporal, new AbortController().signal, () => handle.result(), 1500);
  await expect(waiting).rejects.toMatchObject({ name: 'TimeoutError' });
  expect(polls).toBe(1);
});
