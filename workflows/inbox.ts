import { defineSignal, isCancellation, setHandler, sleep } from '@temporalio/workflow';
import type { Event } from '../controller/reduce.ts';
import type { KfDefId } from '../kfdef/identity.ts';
import { type SignalName, signalNames } from '../kfdef/messages.ts';
import { messageOf } from '../kfdef/problem.ts';
import type { Acceptance } from '../kfdef/steps.ts';
import { accept } from './steps.ts';

export interface Signal {
  name: SignalName;
  args: unknown[];
}

/** A KfDef stands in history several times, and Temporal terminates a workflow that writes over 4 MiB in one task. */
const mostCharsPerTask = 400_000;

/** Signals in their order of arrival. Only the main loop takes them, so no handler is ever half done. */
export class Inbox {
  private chars = 0;

  constructor(
    private readonly id: KfDefId,
    private readonly signals: Signal[],
  ) {
    for (const name of signalNames)
      setHandler(defineSignal<unknown[]>(name), (...args) => void this.signals.push({ name, args }));
  }

  get isEmpty(): boolean {
    return this.signals.length === 0;
  }

  /** The signals that have come, as many as fit into this workflow task, with each update's KfDef checked. */
  async take(): Promise<Event[]> {
    if (this.chars > mostCharsPerTask && !this.isEmpty) await sleep(1, { summary: 'pause between large updates' });
    this.chars = 0;
    const events: Event[] = [];
    for (let signal; this.chars <= mostCharsPerTask && (signal = this.signals.shift());) {
      const { name, args } = signal;
      const verdict = name === 'update' ? await this.check(args[0]) : undefined;
      events.push({ type: 'request', signal: name, options: args[verdict ? 1 : 0], ...verdict });
      if (verdict) this.chars += JSON.stringify(verdict).length + 10_000;
    }
    return events;
  }

  private check(kfDef: unknown): Promise<Acceptance> {
    return accept(this.id, kfDef).catch((error: unknown) => {
      if (isCancellation(error)) throw error;
      const errors = [`it could not be checked: ${messageOf(error)}`];
      return { checked: { type: 'invalid', errors }, searchable: false };
    });
  }
}
