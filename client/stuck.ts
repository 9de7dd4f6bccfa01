import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { type KfDefId, workflowIdOf } from '../kfdef/identity.ts';
import type { Reason } from '../kfdef/reasons.ts';
import { type Condition, conditionOf, type Status } from '../kfdef/status.ts';
import { isNamed, within } from './calls.ts';

/** Why a workflow cannot go on. It cannot say so itself, so this is read from Temporal. */
export interface Stuck {
  /** The failure, and the remedy. */
  message: string;
  since?: Date;
}

const reason = 'WorkflowStuck' satisfies Reason;
const remedy = 'Deploy a worker that can run it, or terminate the workflow and run `kfkeep restore`';
const longestFailure = 500;
const lookMs = 3000;
/**
 * Causes of a failed workflow task that the next attempt does not meet: UNHANDLED_COMMAND (a signal came during a
 * continue-as-new), RESET_STICKY_TASK_QUEUE, FORCE_CLOSE_COMMAND, FAILOVER_CLOSE_COMMAND and RESET_WORKFLOW.
 */
const harmlessCauses = [1, 13, 17, 18, 20];

function stuckBy(failure: string, since?: Date): Stuck {
  return { message: `the workflow cannot go on (${failure.slice(0, longestFailure)}). ${remedy}`, since };
}

/**
 * Looks for why a query had no answer. A run with nothing to do has no task to fail, and a worker that cannot replay it
 * fails the query. Any other run has a failed workflow task in its history, with no completed one after it,
 * or has tasks that time out and leave no failure.
 */
export async function findStuck(
  temporal: Client,
  id: KfDefId,
  queryError: unknown,
  signal?: AbortSignal,
): Promise<Stuck | undefined> {
  // The SDK gives this name to every query that a worker has failed.
  if (isNamed(queryError, 'QueryNotRegisteredError') && !queryError.message.includes('did not register a handler')) {
    return stuckBy(queryError.message);
  }
  const look = async (): Promise<Stuck | undefined> =>
    (await lastTaskFailure(temporal, id)) ??
    reportedProblem(await temporal.workflow.getHandle(workflowIdOf(id)).describe());
  return within(temporal, lookMs, signal, look).catch(() => undefined);
}

async function lastTaskFailure(temporal: Client, id: KfDefId): Promise<Stuck | undefined> {
  const request = {
    namespace: temporal.options.namespace,
    execution: { workflowId: workflowIdOf(id) },
    // A signal can carry a whole KfDef, and a reply may have 4 MiB.
    maximumPageSize: 5,
  };
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await temporal.workflowService.getWorkflowExecutionHistoryReverse({ ...request, nextPageToken });
    for (const event of page.history?.events ?? []) {
      if (event.workflowTaskCompletedEventAttributes) return undefined;
      const failed = event.workflowTaskFailedEventAttributes;
      if (!failed || harmlessCauses.includes(Number(failed.cause))) continue;
      return stuckBy(failed.failure?.message || 'its task fails', new Date(Number(event.eventTime?.seconds) * 1000));
    }
    ({ nextPageToken } = page);
  } while (nextPageToken?.length);
  return undefined;
}

/**
 * Temporal flags a workflow whose task has failed or timed out five times in a row, with entries such as
 * `cause=WorkflowTaskFailedCauseNonDeterministicError`.
 */
function reportedProblem({
  typedSearchAttributes,
}: Pick<WorkflowExecutionInfo, 'typedSearchAttributes'>): Stuck | undefined {
  const problems = typedSearchAttributes.get({ name: 'TemporalReportedProblems', type: 'KEYWORD_LIST' });
  if (!problems?.length) return undefined;
  const cause = problems.join(' ').match(/cause=WorkflowTaskFailedCause(\w+)/)?.[1];
  return stuckBy(cause ? `its task keeps failing: ${cause}` : 'its task keeps timing out');
}

/** The status of an entry of Temporal's list, at no further call. */
export function asListed<Known extends Status>(status: Known, entry: WorkflowExecutionInfo): Known {
  const stuck = reportedProblem(entry);
  return stuck ? asStuck(status, stuck) : status;
}

/** The last known status of a stuck workflow is Degraded and not Available, since nothing checks the cluster. */
export function asStuck<Known extends Status>(status: Known, { message, since }: Stuck): Known {
  const stuck = (type: 'Available' | 'Degraded', truth: Condition['status']): Condition => {
    // With no time of the failure, the last known one is at least the same at every call.
    const time = since?.toISOString() ?? conditionOf(status, type)?.lastTransitionTime ?? new Date().toISOString();
    return { type, status: truth, reason, message, lastTransitionTime: time };
  };
  const others = status.conditions.filter(({ type }) => type !== 'Available' && type !== 'Degraded');
  const conditions = [stuck('Degraded', 'True'), stuck('Available', 'False'), ...others];
  return { ...status, conditions, lastKnown: reason };
}

/** The failure and its remedy, if the status is that of a stuck workflow. */
export function stuckMessageOf(status: Status): string | undefined {
  const degraded = conditionOf(status, 'Degraded');
  return degraded?.reason === reason ? degraded.message : undefined;
}
