import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { holderName, markKey } from '../../engine/objects/ownership/marks.ts';
import { dropCaches } from '../../engine/sync/teardown.ts';
import type { Services } from '../../engine/services.ts';
import { storesLabel, systemNamespace } from '../../engine/store/parts.ts';
import { summaryOfHead } from '../../engine/store/records.ts';
import { type KfDefId, workflowIdOf } from '../../kfdef/identity.ts';
import { messageOf } from '../../kfdef/problem.ts';
import { hasCode } from '../../kube/errors.ts';
import { groupOf, kindKey, type KubeObject } from '../../kube/object.ts';
import { secrets } from '../../kube/resource.ts';
import { listAndWatch } from '../../kube/watch.ts';
import { examine, type WatchEvent } from './examine.ts';
import { watchKind } from './kind-watch.ts';
import type { ReconcileRequests } from './reconcile-requests.ts';

type Kind = ReturnType<typeof summaryOfHead>['kinds'][number];

/**
 * Turns changes in the cluster into `reconcile` signals. The records say which kinds are in use, so every worker holds
 * one watch for each, whichever of them applied the objects. Watches only make a pass come sooner.
 */
export class Watches {
  /** By the key of their mark. */
  private readonly kfDefs = new Map<string, { id: KfDefId; kinds: Kind[] }>();
  private readonly running = new Map<string, { users: Set<string>; stop: AbortController }>();
  /** The latest event of each object that waits to be examined. */
  private readonly events = new Map<string, WatchEvent>();
  private readonly limit = pLimit(6);

  constructor(
    private readonly cluster: string,
    private readonly services: Services,
    private readonly reconcileRequests: ReconcileRequests,
    private readonly log: Logger,
  ) {}

  async run(signal: AbortSignal): Promise<void> {
    await listAndWatch(
      this.services.kube,
      { resource: secrets, namespace: systemNamespace },
      { labelSelector: `${storesLabel}=record`, metadataOnly: true },
      {
        onList: (heads) => this.takeAll(heads),
        onEvent: (type, head) => this.take(head, type === 'DELETED'),
        onError: (error) => this.log.warn({ error: messageOf(error) }, 'cannot watch the records'),
      },
      signal,
    );
    for (const { stop } of this.running.values()) stop.abort();
  }

  private takeAll(heads: KubeObject[]): void {
    const listed = new Set(heads.flatMap((head) => summaryOfHead(head).id ?? []).map(markKey));
    for (const [key, { id }] of this.kfDefs) if (!listed.has(key)) this.onRecordGone(id);
    for (const head of heads) {
      const { id } = summaryOfHead(head);
      // Nobody may have been watching until now. The signal also has a workflow of format 1 hand its state on.
      if (id?.cluster === this.cluster && !this.kfDefs.has(markKey(id))) this.reconcileRequests.send(id);
      this.take(head, false);
    }
  }

  private take(head: KubeObject, isGone: boolean): void {
    const { id, kinds } = summaryOfHead(head);
    if (id?.cluster !== this.cluster) return;
    if (isGone) this.onRecordGone(id);
    else this.setKinds(id, kinds);
  }

  /** Unless its own teardown deleted the record, the workflow must rebuild it. */
  private onRecordGone(id: KfDefId): void {
    this.setKinds(id, undefined);
    this.reconcileRequests.send(id);
  }

  private setKinds(id: KfDefId, kinds: Kind[] | undefined): void {
    const user = markKey(id);
    const before = this.kfDefs.get(user)?.kinds ?? [];
    if (kinds) this.kfDefs.set(user, { id, kinds });
    else this.kfDefs.delete(user);
    for (const kind of kinds ?? []) (this.running.get(nameOf(kind)) ?? this.start(kind)).users.add(user);
    for (const name of before.map(nameOf).filter((name) => !kinds?.some((kind) => nameOf(kind) === name))) {
      const watch = this.running.get(name);
      if (!watch?.users.delete(user) || watch.users.size > 0) continue;
      watch.stop.abort();
      this.running.delete(name);
    }
    if (!kinds || (kinds.length === 0 && before.length > 0)) {
      dropCaches(this.services, holderName(id)).catch((error: unknown) =>
        this.log.warn({ error: messageOf(error) }, 'cannot clean the cache'),
      );
    }
  }

  private start(kind: Kind): { users: Set<string> } {
    const watch = { users: new Set<string>(), stop: new AbortController() };
    const prefix = `${kindKey({ group: groupOf(kind.apiVersion), kind: kind.kind })}/`;
    const seenBefore = (): [string, string][] =>
      [...watch.users].flatMap((user) => {
        const id = this.kfDefs.get(user)?.id;
        const keys = id ? [...this.services.observations.of(holderName(id)).objects.keys()] : [];
        return keys.filter((key) => key.startsWith(prefix)).map((key): [string, string] => [user, key]);
      });
    const onError = (error: unknown): void =>
      this.log[hasCode(error, 0, 404) ? 'debug' : 'warn'](
        { kind: nameOf(kind), error: messageOf(error) },
        'cannot watch a kind',
      );
    this.running.set(nameOf(kind), watch);
    void watchKind(
      this.services.kube,
      kind,
      { onEvent: (user, event) => this.onEvent(user, event), seenBefore, onError },
      watch.stop.signal,
    );
    return watch;
  }

  private onEvent(user: string, event: WatchEvent): void {
    const id = this.kfDefs.get(user)?.id;
    const slot = `${user} ${event.key}`;
    const earlier = this.events.get(slot);
    if (!id) return;
    this.events.set(slot, event);
    if (!earlier) void this.follow(id, slot, event.key);
  }

  private async follow(id: KfDefId, slot: string, key: string): Promise<void> {
    await this.services.observations.of(holderName(id)).whenIdle(key);
    await this.limit(async () => {
      const event = this.events.get(slot);
      this.events.delete(slot);
      try {
        const application = event && (await examine(this.services, id, event));
        if (application !== undefined)
          this.reconcileRequests.send(id, application ? { application, object: key } : undefined);
      } catch (error) {
        // A pass will meet the same trouble, and put it in status.
        this.log.debug({ kfDef: workflowIdOf(id), error: messageOf(error) }, 'cannot examine a change');
        this.reconcileRequests.send(id);
      }
    });
  }
}

function nameOf({ apiVersion, plural }: Kind): string {
  return `${apiVersion}/${plural}`;
}
