import { setImmediate } from 'node:timers/promises';

const sliceMs = 10;

/**
 * Synchronous file calls are several times faster than the thread pool for small files. A loop that makes them
 * rests whenever it is due, so that heartbeats get through.
 */
export class Pacer {
  private since = performance.now();

  constructor(private readonly signal?: AbortSignal) {}

  get due(): boolean {
    return performance.now() - this.since > sliceMs;
  }

  async rest(): Promise<void> {
    await setImmediate();
    this.signal?.throwIfAborted();
    this.since = performance.now();
  }
}
