import { setImmediate } from 'node:timers/promises';

const sliceMs = 10;

/**
 * Synchronous file calls are several times faster than the thread pool for small files. A loop that makes them
 * yields to the event loop every few milliseconds, so that heartbeats get through.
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
