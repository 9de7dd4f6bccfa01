import { setImmediate } from 'node:timers/promises';

interface Call<T> {
  result: Promise<T>;
  abort: AbortController;
  callers: number;
  hasStarted: boolean;
}

/** Callers with the same key share one run of the work, which is aborted only when all of them have aborted. */
export class SingleFlight<T> {
  private readonly latest = new Map<string, Call<T>>();

  /** Shares a run even if it has begun. */
  join(key: string, work: (signal: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.share(key, work, true, signal);
  }

  /** Shares only a run that begins after this call, so the result is never older than the call. */
  fresh(key: string, work: (signal: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.share(key, work, false, signal);
  }

  private async share(
    key: string,
    work: (signal: AbortSignal) => Promise<T>,
    mayHaveStarted: boolean,
    signal?: AbortSignal,
  ): Promise<T> {
    signal?.throwIfAborted();
    const latest = this.latest.get(key);
    const canJoin = latest && !latest.abort.signal.aborted && (mayHaveStarted || !latest.hasStarted);
    const call = canJoin ? latest : this.schedule(key, work, latest);
    call.callers++;
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        if (--call.callers === 0) call.abort.abort(signal?.reason);
        reject(signal?.reason);
      };
      signal?.addEventListener('abort', leave, { once: true });
      void call.result.then(resolve, reject).finally(() => signal?.removeEventListener('abort', leave));
    });
  }

  private schedule(key: string, work: (signal: AbortSignal) => Promise<T>, previous?: Call<T>): Call<T> {
    const abort = new AbortController();
    const run = async (): Promise<T> => {
      await Promise.allSettled([previous?.result, setImmediate()]);
      call.hasStarted = true;
      try {
        abort.signal.throwIfAborted();
        return await work(abort.signal);
      } finally {
        if (this.latest.get(key) === call) this.latest.delete(key);
      }
    };
    const call: Call<T> = { abort, callers: 0, hasStarted: false, result: run() };
    this.latest.set(key, call);
    return call;
  }
}
