import { workflowInfo } from '@temporalio/workflow';
import type { Alarm, Runner } from './runner.ts';
import { isActive, type State } from './state.ts';

/** An idle KfDef starts a new history at its next timed pass, once the old one is too long to read. */
const readableEvents = 200;
const mostEvents = 4000;
const mostBytes = 8 * 2 ** 20;
/** How long running steps get to end by themselves. Those that are then cancelled are done again by the next run. */
const graceMs = 3000;

/** Decides when to continue as new, and lets the steps under way end first. */
export class Renewal {
  private since?: number;

  /** While true, no step may start. */
  isDue(state: State, runner: Runner): boolean {
    const { historyLength, historySize } = workflowInfo();
    const isBetweenPasses =
      runner.isIdle &&
      isActive(state) &&
      Date.now() >= (state.nextPassAt ?? Infinity) &&
      historyLength > readableEvents;
    if (isBetweenPasses || historyLength > mostEvents || historySize > mostBytes) this.since ??= Date.now();
    return this.since !== undefined;
  }

  drain(runner: Runner): Alarm[] {
    const at = (this.since ?? 0) + graceMs;
    if (Date.now() < at) return [{ at, summary: 'let the steps end before history starts anew' }];
    runner.cancel(() => false);
    return [];
  }
}
