import { setImmediate } from 'node:timers/promises';

interface Flight<T> {
  result: Promise<T>;
  abort: AbortController;
  passengers: number;
  departed: boolean;
}

/** Lets callers with the same key share one run of some work. It is aborted only when all of them have left. */
export class Flights<T> {
  private readonly latest = new Map<string, Flight<T>>();

  /** Shares a run even if it has begun. */
  any(key: string, work: (signal: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.board(key, work, true, signal);
  }

  /** Shares only a run that begins after this call, so the result is never older than the question. */
  next(key: string, work: (signal: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.board(key, work, false, signal);
  }

  private async board(
    key: string,
    work: (signal: AbortSignal) => Promise<T>,
    joinsLate: boolean,
    signal?: AbortSignal,
  ): Promise<T> {
    signal?.throwIfAborted();
    const latest = this.latest.get(key);
    const canJoin = latest && !latest.abort.signal.aborted && (joinsLate || !latest.departed);
    const flight = canJoin ? latest : this.schedule(key, work, latest);
    flight.passengers++;
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        if (--flight.passengers === 0) flight.abort.abort(signal?.reason);
        reject(signal?.reason);
      };
      signal?.addEventListener('abort', leave, { once: true });
      void flight.result.then(resolve, reject).finally(() => signal?.removeEventListener('abort', leave));
    });
  }

  private schedule(key: string, work: (signal: AbortSignal) => Promise<T>, previous?: Flight<T>): Flight<T> {
    const abort = new AbortController();
    const run = async (): Promise<T> => {
      await Promise.allSettled([previous?.result, setImmediate()]);
      flight.departed = true;
      try {
        abort.signal.throwIfAborted();
        return await work(abort.signal);
      } finally {
        if (this.latest.get(key) === flight) this.latest.delete(key);
      }
    };
    const flight: Flight<T> = { abort, passengers: 0, departed: false, result: run() };
    this.latest.set(key, flight);
    return flight;
  }
}
