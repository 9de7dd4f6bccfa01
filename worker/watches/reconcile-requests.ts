import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { type KfDefId, workflowIdOf } from '../../kfdef/identity.ts';
import type { ReconcileOptions } from '../../kfdef/messages.ts';
import { messageOf } from '../../kfdef/problem.ts';

type Change = NonNullable<ReconcileOptions['changed']>[number];

interface Batch {
  /** Undefined asks for a pass over all objects. */
  changes: Map<string, Change> | undefined;
}

const batchMs = 20;
/** The pause after a signal, so that an object that keeps changing cannot flood its workflow's history. */
const cooldownMs = 200;
const retryMs = 2000;
const maxChanges = 50;

/** Sends `reconcile` signals, batching the requests for one KfDef that come close together. */
export class ReconcileRequests {
  /** By workflow id. An entry with no batch is in its cooldown. */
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
    if (!this.waiting.has(workflowId)) this.scheduleFlush(workflowId, batchMs);
    this.waiting.set(workflowId, slot);
    const batch = (slot.batch ??= { changes: new Map() });
    if (change && (batch.changes?.size ?? 0) < maxChanges) batch.changes?.set(change.object, change);
    else batch.changes = undefined;
  }

  private scheduleFlush(workflowId: string, ms: number): void {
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
      this.scheduleFlush(workflowId, cooldownMs);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return this.scheduleFlush(workflowId, retryMs);
      this.log.warn({ kfDef: workflowId, error: messageOf(error) }, 'cannot signal the workflow; trying again');
      slot.batch = { changes: undefined };
      this.scheduleFlush(workflowId, retryMs);
    }
  }
}
