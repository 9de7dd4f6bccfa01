import type { Scenario } from '../support/scenario.ts';

export const runIdOf = async (s: Scenario) => (await s.temporal.workflow.getHandle(s.workflowId).describe()).runId;

export async function eventsOf(s: Scenario, runId?: string) {
  return (await s.temporal.workflow.getHandle(s.workflowId, runId).fetchHistory()).events!;
}

/** A signal that meets a run's last task has Temporal repeat the task, which is no fault of the workflow. */
const unhandledCommand = 1;

/** The messages of a run's failed workflow tasks. */
export async function taskFailuresOf(s: Scenario, runId?: string): Promise<string[]> {
  return (await eventsOf(s, runId))
    .flatMap((event) => event.workflowTaskFailedEventAttributes ?? [])
    .filter(({ cause }) => Number(cause) !== unhandledCommand)
    .map(({ cause, failure }) => `cause ${cause}: ${failure?.message}`);
}
