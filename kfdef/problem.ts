import type { Reason } from './reasons.ts';

/** Why work is not done. `pending` should end by itself; `failed` needs a person or a change. */
export interface Problem {
  type: 'pending' | 'failed';
  reason: Reason;
  /** Names the thing, the cause and, where there is one, the remedy. */
  message: string;
  /** The earliest time worth another try, as when a server sent `Retry-After`. */
  retryAfterMs?: number;
}

/** What a step answers. */
export type Outcome<T> = { type: 'done'; value: T } | Problem;

export function pending(reason: Reason, message: string, retryAfterMs?: number): Problem {
  return { type: 'pending', reason, message, ...(retryAfterMs === undefined ? {} : { retryAfterMs }) };
}

export function failed(reason: Reason, message: string): Problem {
  return { type: 'failed', reason, message };
}

/** Carries a problem from deep inside a step up to its wrapper, which answers with it. */
export class ProblemError extends Error {
  override readonly name = 'ProblemError';

  constructor(
    readonly problem: Problem,
    options?: ErrorOptions,
  ) {
    super(problem.message, options);
  }
}

export function messageOf(error: unknown): string {
  const message = (error as { message?: unknown } | null | undefined)?.message;
  return typeof message === 'string' ? message : String(error);
}
