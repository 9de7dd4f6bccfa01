export interface Job {
  /** The KfDef. One with builds running yields to one with none. */
  owner: string;
  /** An estimate of the work, such as the bytes read. */
  weight: number;
}

interface Waiter extends Job {
  since: number;
  start(): void;
}

/**
 * Runs a job for each core, heaviest first, since the longest build decides when the last one ends. After `slowAfterMs`
 * a waiting job goes before heavier ones, and a running job stops counting against its core.
 */
export class BuildQueue {
  readonly #waiting = new Set<Waiter>();
  readonly #running = new Set<Job & { slow: boolean }>();
  readonly #cores: number;
  readonly #slowAfterMs: number;

  constructor(cores: number, slowAfterMs = 10_000) {
    this.#cores = cores;
    this.#slowAfterMs = slowAfterMs;
  }

  async run<T>(job: Job, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    const running = { ...job, slow: false };
    await new Promise<void>((resolve, reject) => {
      const leave = (): void => {
        this.#waiting.delete(waiter);
        reject(signal?.reason);
      };
      const start = (): void => {
        signal?.removeEventListener('abort', leave);
        this.#running.add(running);
        resolve();
      };
      const waiter = { ...job, since: performance.now(), start };
      signal?.addEventListener('abort', leave, { once: true });
      this.#waiting.add(waiter);
      this.#startNext();
    });
    const timer = setTimeout(() => {
      running.slow = true;
      this.#startNext();
    }, this.#slowAfterMs);
    try {
      return await work();
    } finally {
      clearTimeout(timer);
      this.#running.delete(running);
      this.#startNext();
    }
  }

  #startNext(): void {
    const running = [...this.#running];
    if (running.filter(({ slow }) => !slow).length >= this.#cores || running.length > 2 * this.#cores) return;
    // The last slot is for an owner with nothing running, so that one KfDef's slow builds cannot take them all.
    const load = (waiter: Waiter): number => running.filter(({ owner }) => owner === waiter.owner).length;
    const eligible = [...this.#waiting].filter((waiter) => running.length < 2 * this.#cores || load(waiter) === 0);
    const overdueBefore = performance.now() - this.#slowAfterMs;
    const arrival = (waiter: Waiter): number => Math.min(waiter.since, overdueBefore);
    const [next] = eligible.sort((a, b) => load(a) - load(b) || arrival(a) - arrival(b) || b.weight - a.weight);
    if (!next) return;
    this.#waiting.delete(next);
    next.start();
    this.#startNext();
  }
}
