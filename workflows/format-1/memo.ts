import { type Status, summaryOf } from '../../kfdef/status.ts';
import { showStatus } from '../dashboard.ts';

/** Decides when the memo and the search attributes were written, each of which is an event in history. */
export class Memo {
  private shown = { outline: '', phases: '', summary: '' };

  show(status: Status, { isIdle, searchable }: { isIdle: boolean; searchable: boolean }): void {
    if (status.generation === 0 && status.requests.length === 0) return;

    // Each of these is an event, so they follow only what matters, and never the wording of a message.
    const summary = summaryOf(status);
    const outline = JSON.stringify([
      summary,
      status.deletion,
      status.generation,
      status.plan?.id,
      status.conditions.map((c) => c.status),
    ]);
    const phases = isIdle
      ? JSON.stringify([status.revision, status.applications.map(({ phase, reason }) => [phase, reason])])
      : this.shown.phases;
    const memo = outline !== this.shown.outline || phases !== this.shown.phases;
    showStatus(status, { memo, searchAttributes: searchable && summary !== this.shown.summary });
    this.shown = { outline, phases, summary: searchable ? summary : '' };
  }
}
