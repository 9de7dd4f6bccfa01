import { setTimeout as delay } from 'node:timers/promises';

const maxWaitMs = 1000;

/** A rate limiter whose tokens are spent after the work, when its size is known, and so may go into debt. */
export class TokenBucket {
  /** When the bucket will be full again, by `performance.now()`. */
  private fullAt = 0;
  private readonly burstMs: number;

  constructor(
    private readonly perSecond: number,
    burst: number,
  ) {
    this.burstMs = (1000 * burst) / perSecond;
  }

  get waitMs(): number {
    return Math.max(0, this.fullAt - this.burstMs - performance.now());
  }

  async ready(): Promise<void> {
    if (this.waitMs > 0) await delay(this.waitMs);
  }

  spend(amount: number): void {
    const now = performance.now();
    const fullAt = Math.max(this.fullAt, now) + (1000 * amount) / this.perSecond;
    this.fullAt = Math.min(fullAt, now + this.burstMs + maxWaitMs);
  }
}
