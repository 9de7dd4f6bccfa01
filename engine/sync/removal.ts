import { setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { pending, type Problem } from '../../kfdef/problem.ts';
import { hasCode } from '../../kube/errors.ts';
import { describe, type KubeObject, parseKey } from '../../kube/object.ts';
import type { Context } from '../context.ts';
import { about, problemOf, rethrowIfFatal } from '../objects/failures.ts';
import { isContainer, isVolume, type Role, roleOf } from '../objects/kinds.ts';
import { exemptedBy, heldBy } from '../objects/ownership/exemptions.ts';
import { hasMark, managedLabel, marksOn } from '../objects/ownership/marks.ts';
import { inParallel } from '../objects/parallel.ts';
import { addressOf } from '../objects/wanted.ts';
import type { DeletionGuard } from '../plan/deletion-guard.ts';
import { terminating } from '../plan/inspect.ts';
import type { Found, Located } from '../plan/locate.ts';
import { readLive } from '../plan/read-live.ts';
import type { KeptEntry } from '../store/record.ts';
import type { Fence } from './fence.ts';

/** Custom resources go while their controllers run, and webhook configurations before the services behind them. */
const stages: Role[] = ['custom', 'interceptor', 'workload', 'support', 'definition', 'namespace'];

const deletionWaitMs = 1000;

/** A volume in use must not block later stages: its pods may be deleted only with their Namespace. */
function isVolumeInUse(key: string, { reason }: Problem): boolean {
  return reason === 'Terminating' && isVolume(parseKey(key));
}

/** Releases and deletes objects, as far as can be done now, and tracks the outcome for each. */
export class Removal {
  /** Keys that the record may forget. */
  readonly released: Set<string>;
  readonly kept: Record<string, KeptEntry> = {};
  readonly problems: Map<string, Problem>;
  private readonly locatedAt = performance.now();

  /** @param fence absent when there is no record left to ask */
  constructor(
    private readonly context: Context,
    private readonly fence: Pick<Fence, 'pass'> | undefined,
    { gone, unreadable }: Located,
    private readonly isTeardown = true,
  ) {
    this.released = new Set(gone);
    this.problems = new Map(unreadable);
  }

  /** The most severe problem, with its object. */
  get problem(): Problem | undefined {
    const all = [...this.problems];
    const [key, problem] = all.find(([, { type }]) => type === 'failed') ?? all[0] ?? [];
    if (key === undefined || !problem) return undefined;
    const more = all.length > 1 ? ` (and ${all.length - 1} more)` : '';
    return about(describe(parseKey(key)), { ...problem, message: problem.message + more });
  }

  /** Takes our mark off an object that stays. With a reason, the record remembers it as kept. */
  async release(found: Found, reason?: string, client = this.context.actor): Promise<void> {
    const { markKey, fieldManager } = this.context;
    const isDone = await this.change(found, async ({ metadata }) => {
      const marks = marksOn(metadata);
      // A held object keeps its mark, unless the mark would block another KfDef or outlive this one.
      if ((heldBy(metadata) && marks.length === 1 && !this.isTeardown) || !hasMark(metadata, markKey)) return;
      const labels = { [markKey]: null, ...(marks.length === 1 && { [managedLabel]: null }) };
      const patch = { metadata: { labels, uid: metadata.uid, resourceVersion: metadata.resourceVersion } };
      await client.mergePatch(addressOf(found), patch, { fieldManager, metadataOnly: true });
    });
    if (!isDone) return;
    this.released.add(found.key);
    this.problems.delete(found.key);
    const { apiVersion, plural } = found.resource;
    if (reason) this.kept[found.key] = { apiVersion, plural, uid: found.live.metadata.uid ?? '', reason };
  }

  /** Deletes in stages. A stage starts when the one before is gone, which may be in a later step. */
  async deleteAll(guard: DeletionGuard, toDelete: Found[]): Promise<void> {
    const releaseKept = (among: Found[]): Promise<unknown> =>
      inParallel(
        among.filter(({ key }) => guard.kept.has(key) && !this.kept[key]),
        (found) => this.release(found, guard.kept.get(found.key)),
      );
    await releaseKept(toDelete);
    for (const role of stages) {
      const stage = toDelete.filter(({ ref }) => roleOf(ref) === role);
      const blockers = [...this.problems].filter(
        ([key, problem]) =>
          !guard.kept.has(key) &&
          !isVolumeInUse(key, problem) &&
          stages.indexOf(roleOf(parseKey(key))) < stages.indexOf(role),
      );
      // A webhook of ours that is down would otherwise guard its resources, and so itself, for ever.
      const isBlockedByOwnWebhook =
        role === 'interceptor' && blockers.every(([, { reason }]) => reason === 'WebhookNotReady');
      if (blockers.length > 0 && !isBlockedByOwnWebhook) return;
      await inParallel(
        stage.filter(({ ref }) => isContainer(ref)),
        (found) => guard.checkContainer(found),
      );
      await releaseKept(stage);
      await this.deleteStage(stage.filter(({ key }) => !guard.kept.has(key)));
    }
  }

  private async deleteStage(stage: Found[]): Promise<void> {
    const deleted = await inParallel(stage, (found) =>
      this.change(found, async ({ metadata: { uid, resourceVersion, deletionTimestamp } }) => {
        if (!deletionTimestamp) await this.context.actor.delete(addressOf(found), { uid, resourceVersion });
      }),
    );
    let left = stage.filter((_, index) => deleted[index]);
    for (const deadline = performance.now() + deletionWaitMs; left.length > 0; await delay(left.length > 0 ? 100 : 0)) {
      const isLate = performance.now() > deadline;
      const still = await inParallel(left, async (found) => {
        const { live } = await readLive(this.context, found);
        if (!live || live.metadata.uid !== found.live.metadata.uid) this.released.add(found.key);
        else if (isLate) this.problems.set(found.key, terminating(live));
        else return [found];
        return [];
      });
      left = still.flat();
    }
  }

  /** Writes on condition of the version read. A conflict is retried while the UID, marks and exemption are unchanged. */
  private async change(found: Found, write: (live: KubeObject) => Promise<void>): Promise<boolean> {
    let [live, readAt] = [found.live, this.locatedAt];
    const preconditions = ({ metadata }: KubeObject): unknown => [
      metadata.uid,
      marksOn(metadata),
      exemptedBy(metadata),
    ];
    for (let tries = 1; ; tries++) {
      try {
        await this.fence?.pass(readAt);
        await write(live);
        return true;
      } catch (error) {
        rethrowIfFatal(error, this.context.signal);
        const again = hasCode(error, 404, 409) && tries < 5 ? await readLive(this.context, found) : undefined;
        if (!again?.live || !isDeepStrictEqual(preconditions(again.live), preconditions(found.live))) {
          this.problems.set(
            found.key,
            again ? pending('Conflict', 'it changed while it was being removed') : problemOf(error),
          );
          return false;
        }
        [live, readAt] = [again.live, again.readAt];
      }
    }
  }
}
