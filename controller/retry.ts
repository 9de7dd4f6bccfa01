import type { Problem } from '../kfdef/problem.ts';

/** All that the controller knows of time and chance. The workflow sets it at each turn. */
export interface Clock {
  now: number;
  /** From 0 up to 1. It jitters waits, so that KfDefs that failed together do not retry together. */
  random: number;
}

/** When a piece of work runs next, and how its last run went. */
export interface RetryState {
  /** Absent if nothing calls for a run. It may be set during a run, which then is followed by another. */
  next?: { type: 'ready' } | { type: 'scheduled'; at: number };
  isRunning?: true;
  /** How many runs in a row have not got the work done. */
  attempts?: number;
  problem?: Problem;
}

const longestBackoffMs = 30_000;

export function ready(): RetryState {
  return { next: { type: 'ready' } };
}

export function requeueNow(retry: RetryState): void {
  retry.next = { type: 'ready' };
}

export function isRequeued({ next }: RetryState): boolean {
  return next?.type === 'ready';
}

export function isDue({ next }: RetryState, { now }: Clock): boolean {
  return next !== undefined && (next.type === 'ready' || next.at <= now);
}

/** Whether the work is running or about to. Work that waits out a backoff is not busy. */
export function isBusy(retry: RetryState, clock: Clock): boolean {
  return retry.isRunning === true || isDue(retry, clock);
}

/** The problem that needs a person, unless the work is being tried again just now. */
export function standingFailure(retry: RetryState, clock: Clock): Problem | undefined {
  return retry.problem?.type === 'failed' && !isBusy(retry, clock) ? retry.problem : undefined;
}

export function recordSuccess(retry: RetryState): void {
  delete retry.problem;
  delete retry.attempts;
}

/** For work that is done once: a retry that was asked for while it ran would do it a second time. */
export function complete(retry: RetryState): void {
  recordSuccess(retry);
  delete retry.next;
}

/** Schedules another run, later each time, unless something has called for one already. */
export function backOff(retry: RetryState, { now, random }: Clock, atLeastMs = 0, firstMs = 500): void {
  const backoffMs = Math.min(longestBackoffMs, firstMs * 2 ** Math.min(retry.attempts ?? 0, 10));
  retry.attempts = (retry.attempts ?? 0) + 1;
  retry.next ??= { type: 'scheduled', at: now + Math.round(Math.max(atLeastMs, backoffMs * (0.8 + random * 0.2))) };
}

/** A permanent failure waits for the next pass or change, unless it names a time to try again. */
export function recordFailure(retry: RetryState, clock: Clock, problem: Problem): void {
  retry.problem = problem;
  if (problem.type === 'pending' || problem.retryAfterMs !== undefined) backOff(retry, clock, problem.retryAfterMs);
}
