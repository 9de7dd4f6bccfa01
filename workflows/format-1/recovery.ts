import type { Problem } from '../../kfdef/problem.ts';
import { type Chore, hurry, stumble } from './chore.ts';
import { regenerate } from './rollout.ts';
import { notify, type State } from './state.ts';

/**
 * Takes a step's problem. Some say that the cluster's record is not what the workflow believed, and start its repair.
 * @param epoch the one that the step started under
 */
export function takeProblem(state: State, chore: Chore, problem: Problem, epoch: string | undefined): void {
  const isAboutRecord = ['Outdated', 'RecordLost', 'BundleLost'].includes(problem.reason);
  if (isAboutRecord && epoch !== state.epoch) return hurry(chore);
  stumble(chore, problem);
  if (!isAboutRecord) return;
  if (problem.reason === 'Outdated') delete chore.problem;
  else regenerate(state);
  if (problem.reason !== 'BundleLost') {
    delete state.epoch;
    hurry(state.open);
  }
  if (problem.reason === 'RecordLost') {
    notify(
      state,
      'the record was lost from kfkeep-system and has been made anew; what only it listed will not be pruned',
    );
  } else if (problem.reason === 'BundleLost' && state.rollout?.hasCommitted) {
    notify(state, 'bundles were lost from kfkeep-system, and have been generated again');
  }
}
