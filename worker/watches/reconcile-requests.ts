import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { type KfDefId, workflowIdOf } from '../../kfdef/identity.ts';
import type { ReconcileOptions } from '../../kfdef/messages.ts';
import { messageOf } from '../../kfdef/problem.ts';

type Change = NonNullable<ReconcileOptions['changed']>[number];

interface Batch {
  /** Undefined asks for a survey of everything. */
  changes: Map<string, Change> | undefined;
}

const gatherMs = 20;
/** After a signal, so that an object that changes without end cannot flood its workflow's history. */
const restMs = 200;
const retryMs = 2000;
const mostChanges = 50;

/** Sends `reconcile` signals, gathering what comes close together into one. */
export class ReconcileRequests {
  /** By workflow id. An entry with no batch is resting. */
  private readonly waiting = new Map<string, { batch?: Batch }>();
  private readonly limit = pLimit(8);

  constructor(
    private readonly client: Client,
    private readonly log: Logger,
    private readonly signal: AbortSignal,
  ) {}

  send(id: KfDefId, change?: Change): void {
    const workflowId = workflowIdOf(id);
    const slot = this.waiting.get(workflowId) ?? {};
    if (!this.waiting.has(workflowId)) this.later(workflowId, gatherMs);
    this.waiting.set(workflowId, slot);
    const batch = (slot.batch ??= { changes: new Map() });
    if (change && (batch.changes?.size ?? 0) < mostChanges) batch.changes?.set(change.object, change);
    else batch.changes = undefined;
  }

  private later(workflowId: string, ms: number): void {
    if (!this.signal.aborted) setTimeout(() => void this.limit(() => this.flush(workflowId)), ms).unref();
  }

  private async flush(workflowId: string): Promise<void> {
    const slot = this.waiting.get(workflowId);
    if (!slot?.batch || this.signal.aborted) return void this.waiting.delete(workflowId);
    const options: ReconcileOptions = { changed: [...(slot.batch.changes?.values() ?? [])] };
    slot.batch = undefined;
    try {
      await this.client.withDeadline(Date.now() + 10_000, () =>
        this.client.workflow.getHandle(workflowId).signal('reconcile', options),
      );
      this.later(workflowId, restMs);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return this.later(workflowId, retryMs);
      this.log.warn({ kfDef: workflowId, error: messageOf(error) }, 'cannot signal the workflow; trying again');
      slot.batch = { changes: undefined };
      this.later(workflowId, retryMs);
    }
  }
}
