// The loop of release 0.1.0, frozen. A run of that release holds its suspension, rollback and plan only as the result
// of that code's decisions, so it takes that code to replay it. Once the replay has caught up, the run hands its state
// to the controller by continuing as new. Nothing here ever starts a new step, and nothing here may change what a
// replay does.
import { condition, continueAsNew, defineQuery, patched, setHandler, workflowInfo } from '@temporalio/workflow';
import type { KfDefId } from '../../kfdef/identity.ts';
import { statusQuery } from '../../kfdef/messages.ts';
import type { Status } from '../../kfdef/status.ts';
import { agendaOf } from './agenda.ts';
import { patienceAlarms } from './commit-tasks.ts';
import { convert } from './convert.ts';
import { controllerPatch, Inbox } from './inbox.ts';
import { Memo } from './memo.ts';
import { keepTime, nextAlarms } from './passes.ts';
import { answerPreviews } from './preview-basis.ts';
import { Renewal } from './renewal.ts';
import { Runner } from './runner.ts';
import { acceptUpdate } from './signals.ts';
import { newState, type State, type Update } from './state.ts';
import { statusOf, takeStock } from './status.ts';

export async function runFormat1(id: KfDefId, carried: { format?: number } | undefined): Promise<Status> {
  const startedAt = workflowInfo().startTime.getTime();
  const state = carried?.format === 1 ? (carried as State) : newState(id, { startedAt, sequence: 0 });
  const [inbox, runner, renewal, memo] = [new Inbox(), new Runner(), new Renewal(), new Memo()];
  takeStock(state, runner);
  let status = statusOf(state);
  setHandler(defineQuery<Status>(statusQuery), () => status);
  answerPreviews(state);

  for (;;) {
    await inbox.deliver(state);
    if (patched(controllerPatch)) return continueAsNew(convert(state, runner), inbox.unread);
    runner.hasNews = false;
    const isRenewing = renewal.isDue(state, runner);
    if (!isRenewing) keepTime(state);
    runner.cancel();
    const retries = isRenewing ? renewal.drain(runner) : runner.start(agendaOf(state, runner));

    takeStock(state, runner);
    const alarms = isRenewing ? retries : [...retries, ...patienceAlarms(state, runner), ...nextAlarms(state, runner)];
    status = statusOf(state);
    memo.show(status, { isIdle: runner.isIdle, searchable: state.searchable });

    if (inbox.isEmpty && runner.isIdle) {
      const { isDone, next } = state.deletion ?? {};
      if (isDone) return next ? continueAsNew(afterDeletion(state, next)) : status;
      if (isRenewing) return continueAsNew(state);
    }
    runner.wakeFor(alarms);
    await condition(() => runner.hasNews || !inbox.isEmpty);
  }
}

function afterDeletion({ id, stamp, requests, searchable }: State, update: Update): State {
  const state = { ...newState(id, stamp), requests, searchable };
  acceptUpdate(state, update);
  return state;
}
