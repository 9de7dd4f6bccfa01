import { setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { pending, type Problem } from '../../kfdef/problem.ts';
import { hasCode } from '../../kube/errors.ts';
import { describe, type KubeObject, parseKey } from '../../kube/object.ts';
import { terminating } from '../plan/inspect.ts';
import { lookAt } from '../plan/read-live.ts';
import type { Context } from '../context.ts';
import { inParallel } from '../objects/parallel.ts';
import { about, problemOf, rethrowIfFatal } from '../objects/failures.ts';
import { exemptedBy, heldBy } from '../objects/ownership/exemptions.ts';
import { hasMark, managedLabel, marksOn } from '../objects/ownership/marks.ts';
import type { Fence } from './fence.ts';
import type { KeptEntry } from '../store/record.ts';
import { isContainer, isVolume, type Role, roleOf } from '../objects/kinds.ts';
import { addressOf } from '../objects/wanted.ts';
import type { Keeper } from '../plan/keep.ts';
import type { Found, Located } from '../plan/locate.ts';

/** Custom resources go while their controllers run, and webhook configurations before the services behind them. */
const stages: Role[] = ['custom', 'interceptor', 'workload', 'support', 'definition', 'namespace'];

const patienceMs = 1000;

/** What still uses a volume may go only with a later stage's Namespace. */
function isVolumeInUse(key: string, { reason }: Problem): boolean {
  return reason === 'Terminating' && isVolume(parseKey(key));
}

/** Lets go of objects and deletes them, as far as can be done now, and keeps count of what became of each. */
export class Removal {
  /** Keys that the record may forget. */
  readonly released: string[];
  readonly kept: Record<string, KeptEntry> = {};
  readonly problems: Map<string, Problem>;
  private readonly locatedAt = performance.now();

  /** @param fence absent when there is no record left to ask */
  constructor(
    private readonly context: Context,
    private readonly fence: Pick<Fence, 'pass'> | undefined,
    { gone, unseen }: Located,
    private readonly isTeardown = true,
  ) {
    this.released = [...gone];
    this.problems = new Map(unseen);
  }

  /** The gravest problem, with its object. */
  get problem(): Problem | undefined {
    const all = [...this.problems];
    const [key, problem] = all.find(([, { type }]) => type === 'failed') ?? all[0] ?? [];
    if (key === undefined || !problem) return undefined;
    const more = all.length > 1 ? ` (and ${all.length - 1} more)` : '';
    return about(describe(parseKey(key)), { ...problem, message: problem.message + more });
  }

  /** Takes our mark off an object that stays. With a reason, the record remembers it as kept. */
  async letGo(found: Found, reason?: string, client = this.context.actor): Promise<void> {
    const { markKey, fieldManager } = this.context;
    const isDone = await this.change(found, async ({ metadata }) => {
      const marks = marksOn(metadata);
      // A hold stops even this, unless the mark would stand in another KfDef's way, or outlive ours.
      if ((heldBy(metadata) && marks.length === 1 && !this.isTeardown) || !hasMark(metadata, markKey)) return;
      const labels = { [markKey]: null, ...(marks.length === 1 && { [managedLabel]: null }) };
      const patch = { metadata: { labels, uid: metadata.uid, resourceVersion: metadata.resourceVersion } };
      await client.mergePatch(addressOf(found), patch, { fieldManager, metadataOnly: true });
    });
    if (!isDone) return;
    this.released.push(found.key);
    this.problems.delete(found.key);
    const { apiVersion, plural } = found.resource;
    if (reason) this.kept[found.key] = { apiVersion, plural, uid: found.live.metadata.uid ?? '', reason };
  }

  /** Deletes in stages. A stage starts when the one before is gone, which may be in a later step. */
  async deleteAll(keeper: Keeper, doomed: Found[]): Promise<void> {
    const spare = (among: Found[]): Promise<unknown> =>
      inParallel(
        among.filter(({ key }) => keeper.kept.has(key) && !this.kept[key]),
        (found) => this.letGo(found, keeper.kept.get(found.key)),
      );
    await spare(doomed);
    for (const role of stages) {
      const stage = doomed.filter(({ ref }) => roleOf(ref) === role);
      const blockers = [...this.problems].filter(
        ([key, problem]) =>
          !keeper.kept.has(key) &&
          !isVolumeInUse(key, problem) &&
          stages.indexOf(roleOf(parseKey(key))) < stages.indexOf(role),
      );
      // A webhook of ours that is down would otherwise guard its resources, and so itself, for ever.
      const isOwnWay = role === 'interceptor' && blockers.every(([, { reason }]) => reason === 'WebhookNotReady');
      if (blockers.length > 0 && !isOwnWay) return;
      await inParallel(
        stage.filter(({ ref }) => isContainer(ref)),
        (found) => keeper.judgeContainer(found),
      );
      await spare(stage);
      await this.deleteStage(stage.filter(({ key }) => !keeper.kept.has(key)));
    }
  }

  private async deleteStage(stage: Found[]): Promise<void> {
    const deleted = await inParallel(stage, (found) =>
      this.change(found, async ({ metadata: { uid, resourceVersion, deletionTimestamp } }) => {
        if (!deletionTimestamp) await this.context.actor.delete(addressOf(found), { uid, resourceVersion });
      }),
    );
    let left = stage.filter((_, index) => deleted[index]);
    for (const deadline = performance.now() + patienceMs; left.length > 0; await delay(left.length > 0 ? 100 : 0)) {
      const isLate = performance.now() > deadline;
      const still = await inParallel(left, async (found) => {
        const { live } = await lookAt(this.context, found);
        if (!live || live.metadata.uid !== found.live.metadata.uid) this.released.push(found.key);
        else if (isLate) this.problems.set(found.key, terminating(live));
        else return [found];
        return [];
      });
      left = still.flat();
    }
  }

  /** Writes on condition of the version read. If only its status has moved, the judgement stands, and it tries again. */
  private async change(found: Found, write: (live: KubeObject) => Promise<void>): Promise<boolean> {
    let [live, readAt] = [found.live, this.locatedAt];
    const grounds = ({ metadata }: KubeObject): unknown => [metadata.uid, marksOn(metadata), exemptedBy(metadata)];
    for (let tries = 1; ; tries++) {
      try {
        await this.fence?.pass(readAt);
        await write(live);
        return true;
      } catch (error) {
        rethrowIfFatal(error, this.context.signal);
        const again = hasCode(error, 404, 409) && tries < 5 ? await lookAt(this.context, found) : undefined;
        if (!again?.live || !isDeepStrictEqual(grounds(again.live), grounds(found.live))) {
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
