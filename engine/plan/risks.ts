import { isDeepStrictEqual } from 'node:util';
import { dryRun } from './inspect.ts';
import { lookAt } from './read-live.ts';
import { Pass } from '../sync/pass.ts';
import { type Context, inParallel, type Policy } from '../context.ts';
import { problemOf } from '../objects/failures.ts';
import type { Entry, KfDefRecord } from '../store/record.ts';
import { loadWanted } from './load-wanted.ts';
import { imagesOf, mountsClaim } from '../objects/pod-template.ts';
import type { Wanted } from '../objects/wanted.ts';
import type { RevisionPlan } from './revision.ts';

export type Risk = readonly [key: string, what: string];

export type Powers = Pick<Policy, 'force' | 'prune'>;

/** What a revision would prune or recreate. A power that is new also reaches what earlier revisions left undone. */
export async function destructionIn(
  context: Context,
  plan: RevisionPlan,
  wanted: Wanted,
  before: Powers = context.policy,
): Promise<Risk[]> {
  const { prune, force } = context.policy;
  const keys = (test: (entry: Entry) => boolean): string[] =>
    Object.entries(plan.record.objects).flatMap(([key, entry]) => (test(entry) ? [key] : []));
  const toPrune = before.prune ? plan.dropped : keys(({ dropped }) => dropped !== undefined);
  const toWrite = before.force ? [...plan.created, ...plan.changed] : keys(({ seen, digest }) => seen?.want !== digest);
  const pruned = prune ? toPrune.map((key): Risk => [key, 'would be pruned']) : [];
  const pass = new Pass(context, plan.record, wanted);
  const recreated = await inParallel(force ? toWrite : [], async (key): Promise<Risk[]> => {
    const item = wanted.items.get(key);
    const subject = item && pass.subjectOf(item);
    try {
      const live = subject && (await lookAt(context, subject, true)).live;
      return live && !(await dryRun(context, subject, live)) ? [[key, 'would be recreated']] : [];
    } catch (error) {
      context.signal.throwIfAborted();
      const { reason } = problemOf(error);
      return reason === 'UnknownKind' ? [] : [[key, `might be recreated: its dry run ended with ${reason}`]];
    }
  });
  return [...pruned, ...recreated.flat()];
}

/** Workloads with a volume claim whose image would change: a database may have upgraded its files. */
export async function downgradesIn(
  context: Context,
  record: KfDefRecord,
  plan: RevisionPlan,
  wanted: Wanted,
): Promise<Risk[]> {
  const current = await loadWanted(context, record.applications);
  return plan.changed.flatMap((key): Risk[] => {
    const [from, to] = [current, wanted].map(({ items }) => items.get(key)?.manifest);
    if (!from || !to || !(mountsClaim(from) || mountsClaim(to)) || isDeepStrictEqual(imagesOf(from), imagesOf(to)))
      return [];
    return [
      [key, `mounts a claim, and its image would go from ${imagesOf(from).join(', ')} to ${imagesOf(to).join(', ')}`],
    ];
  });
}
