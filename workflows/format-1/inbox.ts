import { defineSignal, patched, setHandler, sleep } from '@temporalio/workflow';
import { signalNames as todaysNames } from '../../kfdef/messages.ts';
import type { Signal } from '../inbox.ts';
import { type Message, signalNames, takeMessage } from './signals.ts';
import type { State } from './state.ts';

/** In a history from where the controller has taken over. */
export const controllerPatch = 'controller';

/** Each checked update is a marker in history, and Temporal terminates a workflow that writes over 4 MiB in one task. */
const mostCharsPerTask = 500_000;

/** Signals in their order of arrival. Only the main loop acts on them, so no handler is ever half done. */
export class Inbox {
  private readonly messages: Message[] = [];
  /** Signals that are newer than this loop, for the controller to take. */
  readonly unread: Signal[] = [];

  constructor() {
    for (const name of todaysNames.filter((it) => !signalNames.some((known) => known === it)))
      setHandler(defineSignal<unknown[]>(name), (...args) => void this.unread.push({ name, args }));
    for (const signal of signalNames)
      setHandler(defineSignal<unknown[]>(signal), (...args) => void this.messages.push({ signal, args }));
  }

  get isEmpty(): boolean {
    // A replay must not wake for a signal that the run ignored at the time.
    return this.messages.length === 0 && (this.unread.length === 0 || !patched(controllerPatch));
  }

  async deliver(state: State): Promise<void> {
    let chars = 0;
    for (let message; (message = this.messages.shift());) {
      if (chars > mostCharsPerTask) chars = await sleep(1, { summary: 'pause between large updates' }).then(() => 0);
      await takeMessage(state, message);
      if (message.signal === 'update')
        chars += JSON.stringify(state.deletion?.next ?? state.update ?? '').length + 10_000;
    }
  }
}
