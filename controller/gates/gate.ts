import type { Problem } from '../../kfdef/problem.ts';
import type { State, Task } from '../state.ts';

export interface Hold {
  /** What status says of the wait. Without it, the wait speaks for itself. */
  problem?: Problem;
  /** When to ask the gate again, for one that opens by the clock. */
  until?: number;
  /** Also cancel the task if it is running. */
  interrupts?: true;
}

/** Something that can keep tasks from starting. One that holds `commit` puts the candidate in the phase `held`. */
export interface Gate {
  name: string;
  /** It is given the state once and then each task, so that it can prepare for a thousand of them. */
  check(state: State): (task: Pick<Task, 'step' | 'target'>) => Hold | undefined;
}
