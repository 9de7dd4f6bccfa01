import { setTimeout as delay } from 'node:timers/promises';

const longestWaitMs = 1000;

/** Spaces out a steady stream of work, and lets a burst pass at once. Work is paid for afterwards, when its size is known. */
export class Budget {
  /** When all that has been spent will have been earned back, by `performance.now()`. */
  private evenAt = 0;
  private readonly burstMs: number;

  constructor(
    private readonly perSecond: number,
    burst: number,
  ) {
    this.burstMs = (1000 * burst) / perSecond;
  }

  get waitMs(): number {
    return Math.max(0, this.evenAt - this.burstMs - performance.now());
  }

  async earned(): Promise<void> {
    if (this.waitMs > 0) await delay(this.waitMs);
  }

  spend(amount: number): void {
    const now = performance.now();
    const evenAt = Math.max(this.evenAt, now) + (1000 * amount) / this.perSecond;
    this.evenAt = Math.min(evenAt, now + this.burstMs + longestWaitMs);
  }
}
