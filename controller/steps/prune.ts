import { backOff, recordSuccess } from '../retry.ts';
import { committedSpec, incoming, scopeOf } from '../state.ts';
import { repairEpoch, type Step, takeRepairProblem } from './step.ts';
import { unheld } from './survey.ts';

/** Removes the objects that the current revision no longer wants. */
export const prune: Step<'prune'> = {
  wanted(state) {
    const epoch = repairEpoch(state);
    const { unwanted, prune: retry } = state.current;
    // An update on its way may want again what is about to be pruned.
    if (!epoch || unwanted === 0 || !committedSpec(state)?.prune || incoming(state)) return [];
    const hasTriedAll = unheld(state).every(({ isUnverified, apply }) => !isUnverified || apply.problem);
    return hasTriedAll ? [{ lane: 'prune', summary: `prune ${unwanted} objects`, epoch, retry }] : [];
  },
  retryOf: ({ current }) => current.prune,
  call: (state, { epoch = '' }) => ({ scope: scopeOf(state, committedSpec(state)), input: { epoch } }),
  onResult(state, _, outcome, retry) {
    if (outcome.type !== 'done') return takeRepairProblem(state, retry, outcome);
    const { unwanted, awaiting, problem, kept } = outcome.value;
    if (unwanted < state.current.unwanted) recordSuccess(retry);
    delete retry.problem;
    Object.assign(state.current, { unwanted, awaitingPrune: awaiting, kept });
    if (problem) takeRepairProblem(state, retry, problem);
    else if (unwanted > awaiting.count) backOff(retry, state.clock);
  },
};
