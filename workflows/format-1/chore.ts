import type { Problem } from '../../kfdef/problem.ts';

/** A piece of work that may have to be done again. */
export interface Chore {
  /** When to start it next. Absent if nothing calls for it. */
  due?: number;
  /** How often in a row it has had to be put off. */
  setbacks?: number;
  /** Why its last run did not get it done. */
  problem?: Problem;
}

const longestBackoffMs = 30_000;

export function hurry(chore: Chore): void {
  chore.due = 0;
}

export function isDue({ due }: Chore): boolean {
  return due !== undefined && due <= Date.now();
}

export function succeed(chore: Chore): void {
  delete chore.problem;
  delete chore.setbacks;
}

/** For work that is done once: a retry that was asked for while it ran would do it a second time. */
export function finish(chore: Chore): void {
  succeed(chore);
  delete chore.due;
}

/** Schedules another run, later each time, and jittered so that KfDefs that failed together do not retry together. */
export function putOff(chore: Chore, atLeastMs = 0, firstMs = 500): void {
  const backoffMs = Math.min(longestBackoffMs, firstMs * 2 ** Math.min(chore.setbacks ?? 0, 10));
  chore.setbacks = (chore.setbacks ?? 0) + 1;
  // Something may have called for it again while it ran.
  chore.due ??= Date.now() + Math.round(Math.max(atLeastMs, backoffMs * (0.8 + Math.random() * 0.2)));
}

/** A permanent failure waits for the next pass or change, unless it names a time to try again. */
export function stumble(chore: Chore, problem: Problem): void {
  chore.problem = problem;
  if (problem.type === 'pending' || problem.retryAfterMs !== undefined) putOff(chore, problem.retryAfterMs);
}
