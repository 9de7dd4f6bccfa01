import {
  ApplicationFailure,
  condition,
  continueAsNew,
  defineQuery,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { parseWorkflowId } from '../kfdef/identity.ts';
import { statusQuery } from '../kfdef/messages.ts';
import type { Status } from '../kfdef/status.ts';
import { agendaOf } from './agenda.ts';
import { patienceAlarms } from './commit-tasks.ts';
import { Dashboard } from './dashboard.ts';
import { Inbox } from './inbox.ts';
import { keepTime, nextAlarms } from './passes.ts';
import { answerPreviews } from './preview-basis.ts';
import { Renewal } from './renewal.ts';
import { Runner } from './runner.ts';
import { acceptUpdate } from './signals.ts';
import { newState, type State, stateFormat, type Update } from './state.ts';
import { statusOf, takeStock } from './status.ts';

/**
 * Keeps one KfDef true until it is deleted. Start it with no argument, and send it the KfDef with `update`.
 * @param carried the state that the previous run handed on
 */
export async function kfDefWorkflow(carried?: State): Promise<Status> {
  const state = stateFrom(carried);
  const [inbox, runner, renewal, dashboard] = [new Inbox(), new Runner(), new Renewal(), new Dashboard()];
  takeStock(state, runner);
  let status = statusOf(state);
  setHandler(defineQuery<Status>(statusQuery), () => status);
  answerPreviews(state);

  for (;;) {
    await inbox.deliver(state);
    runner.hasNews = false;
    const isRenewing = renewal.isDue(state, runner);
    if (!isRenewing) keepTime(state);
    runner.cancel();
    const retries = isRenewing ? renewal.drain(runner) : runner.start(agendaOf(state, runner));

    takeStock(state, runner);
    const alarms = isRenewing ? retries : [...retries, ...patienceAlarms(state, runner), ...nextAlarms(state, runner)];
    status = statusOf(state);
    dashboard.show(status, { isIdle: runner.isIdle, searchable: state.searchable });

    if (inbox.isEmpty && runner.isIdle) {
      const { isDone, next } = state.deletion ?? {};
      if (isDone) return next ? continueAsNew<typeof kfDefWorkflow>(afterDeletion(state, next)) : status;
      if (isRenewing) return continueAsNew<typeof kfDefWorkflow>(state);
    }
    runner.wakeFor(alarms);
    await condition(() => runner.hasNews || !inbox.isEmpty);
  }
}

function stateFrom(carried: State | undefined): State {
  const { workflowId, startTime } = workflowInfo();
  const id = parseWorkflowId(workflowId);
  if (!id) throw ApplicationFailure.nonRetryable(`the workflow's id must be <cluster>/<namespace>/<name>`);
  if (carried?.format === undefined) return newState(id, { startedAt: startTime.getTime(), sequence: 0 });
  // A plain error only fails the task, so the workflow waits for a worker that is new enough.
  if (carried.format !== stateFormat)
    throw new Error(`the workflow's state has format ${String(carried.format)}: upgrade the worker`);
  return carried;
}

/** A KfDef that was applied again during its deletion starts clean, and whoever waits for a request still finds it. */
function afterDeletion({ id, stamp, requests, searchable }: State, update: Update): State {
  const state = { ...newState(id, stamp), requests, searchable };
  acceptUpdate(state, update);
  return state;
}
