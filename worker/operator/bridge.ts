import { setTimeout as delay } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import { digestOf } from '../../engine/objects/digest.ts';
import type { Services } from '../../engine/services.ts';
import { parseWorkflowId, workflowIdOf } from '../../kfdef/identity.ts';
import { messageOf } from '../../kfdef/problem.ts';
import { hasCode } from '../../kube/errors.ts';
import type { KubeObject } from '../../kube/object.ts';
import { listAndWatch } from '../../kube/watch.ts';
import type { Roster } from '../roster.ts';
import { installCrd, kfDefs } from './crd.ts';
import { Queue } from './queue.ts';
import { Sync, type Synced } from './sync.ts';

const shortestSweepMs = 3000;
const sweepMsPerKfDef = 30;

/**
 * Decides when a resource and its workflow are compared: when the resource changes, when a step of the workflow ends
 * here, and when one list of all workflows shows that it has changed or gone. No KfDef is polled by itself.
 */
export class Bridge {
  /** The resources that exist, by workflow id, and what their last sync found. */
  private readonly resources = new Map<string, Synced>();
  /** Digests of the statuses in the last list of workflows. */
  private listed = new Map<string, string>();
  private readonly queue: Queue;
  private readonly sync: Sync;
  private hasCrd = false;
  private fault?: string = 'the KfDef resources have not been listed yet';

  constructor(
    private readonly cluster: string,
    private readonly services: Services,
    private readonly roster: Roster,
    temporal: Client,
    private readonly log: Logger,
    private readonly signal: AbortSignal,
  ) {
    this.sync = new Sync(services, temporal, log, signal);
    const onError = (kfDef: string, error: unknown): void =>
      log[hasCode(error, 404, 409) ? 'debug' : 'warn'](
        { kfDef, error: messageOf(error) },
        'cannot sync the resource; trying again',
      );
    this.queue = new Queue((key) => this.work(key), onError, signal);
  }

  async run(): Promise<void> {
    await this.ensureCrd();
    await Promise.all([this.watch(), this.sweepUntilStopped()]);
  }

  /** Rejects while the resources cannot be watched. */
  async check(): Promise<void> {
    if (this.fault) throw new Error(this.fault);
  }

  onStep(kfDef: string): void {
    if (!this.resources.has(kfDef)) return;
    this.queue.addAfter(kfDef, 300, 'busy', 'leave');
    // The workflow hears of a step's end after this worker does, and then may still have a timer to act on.
    this.queue.addAfter(kfDef, 2000, 'settled');
  }

  private async work(key: string): Promise<void> {
    const id = parseWorkflowId(key);
    if (!id) return;
    const synced = await this.sync.run(id);
    if (this.resources.has(key)) this.resources.set(key, synced);
    if (synced.againAfterMs !== undefined) this.queue.addAfter(key, synced.againAfterMs, 'again');
  }

  private async ensureCrd(): Promise<void> {
    try {
      await installCrd(this.services.kube.with({ signal: this.signal }));
      this.hasCrd = true;
    } catch (error) {
      // A conflict means that another replica is doing the same.
      if (this.signal.aborted || hasCode(error, 409)) return;
      this.log.warn({ error: messageOf(error) }, 'cannot install the KfDef CRD');
      // An administrator may have installed it for an account that may not.
      this.hasCrd = hasCode(error, 403);
    }
  }

  private watch(): Promise<void> {
    const keyOf = ({ metadata: { name, namespace = '' } }: KubeObject): string =>
      workflowIdOf({ cluster: this.cluster, namespace, name });
    const take = (resource: KubeObject): void => {
      const key = keyOf(resource);
      const last = this.resources.get(key) ?? {};
      this.resources.set(key, last);
      if (last.resourceVersion !== resource.metadata.resourceVersion) this.queue.add(key);
    };
    const drop = (key: string): void => {
      this.resources.delete(key);
      this.queue.add(key);
    };
    return listAndWatch(
      this.services.kube,
      { resource: kfDefs },
      { metadataOnly: true },
      {
        onList: (resources) => {
          const keys = new Set(resources.map(keyOf));
          for (const key of this.resources.keys()) if (!keys.has(key)) drop(key);
          resources.forEach(take);
          this.fault = undefined;
        },
        onEvent: (type, resource) => (type === 'DELETED' ? drop(keyOf(resource)) : take(resource)),
        onError: (error) => {
          this.fault = messageOf(error);
          if (hasCode(error, 404)) this.hasCrd = false;
          this.log[hasCode(error, 404) ? 'debug' : 'warn']({ error: this.fault }, 'cannot watch the KfDef resources');
        },
      },
      this.signal,
    );
  }

  private async sweepUntilStopped(): Promise<void> {
    while (!this.signal.aborted) {
      await this.sweep().catch((error: unknown) => {
        if (!this.signal.aborted) this.log.warn({ error: messageOf(error) }, 'cannot list the workflows');
      });
      const pauseMs = Math.max(shortestSweepMs, this.listed.size * sweepMsPerKfDef);
      await delay(pauseMs, undefined, { signal: this.signal }).catch(() => undefined);
      if (!this.hasCrd) await this.ensureCrd();
    }
  }

  /** It only chooses what to look at. Nothing is concluded from a list, which may lag or fail. */
  private async sweep(): Promise<void> {
    const statuses = await this.roster.read();
    const listed = new Map<string, string>();
    for (const [key, status] of statuses) {
      listed.set(key, digestOf(status));
      const matters = status.resource !== undefined || this.resources.has(key);
      if (matters && listed.get(key) !== this.listed.get(key)) this.queue.add(key);
    }
    for (const [key, { hasWorkflow }] of this.resources) if (hasWorkflow && !listed.has(key)) this.queue.add(key);
    this.listed = listed;
  }
}
