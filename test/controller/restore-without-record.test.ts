import { decide } from '../../controller/index.ts';
import { newState } from '../../controller/state.ts';

test('a workflow that a restore started ends if the record has gone meanwhile', () => {
  const clock = { now: 0, random: 0 };
  const fresh = newState({ cluster: 'c', namespace: 'ns', name: 'demo' }, { startedAt: 0, sequence: 0 });
  const asked = decide(fresh, [{ type: 'request', signal: 'restore', options: { requestId: 'r' } }], clock);
  expect(asked.actions).toMatchObject([{ type: 'start', task: { step: 'open' } }]);

  const outcome = { type: 'done', value: undefined } as const;
  const { actions, status } = decide(asked.state, [{ type: 'result', lane: 'record', outcome }], clock);
  expect(status.requests).toMatchObject([{ id: 'r', outcome: 'Failed' }]);
  expect(actions).toEqual([{ type: 'endRun', isFinal: true }]);
});
