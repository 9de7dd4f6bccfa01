import { setImmediate } from 'node:timers/promises';

const sliceMs = 10;

/**
 * Lets a long loop yield to the event loop every few milliseconds, so that heartbeats get through. That includes loops
 * of synchronous file calls, which for small files are several times faster than the thread pool.
 */
export class Pacer {
  private since = performance.now();

  constructor(private readonly signal?: AbortSignal) {}

  get shouldYield(): boolean {
    return performance.now() - this.since > sliceMs;
  }

  async yield(): Promise<void> {
    await setImmediate();
    this.signal?.throwIfAborted();
    this.since = performance.now();
  }
}
