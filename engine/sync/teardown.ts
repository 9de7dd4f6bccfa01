import { failed, type Problem, ProblemError } from '../../kfdef/problem.ts';
import type { Stamp, TeardownInput, TornDown } from '../../kfdef/steps.ts';
import { describe } from '../../kube/object.ts';
import { serviceAccounts } from '../../kube/resource.ts';
import type { Context } from '../context.ts';
import { inParallel } from '../objects/parallel.ts';
import { hasMark, isShared } from '../objects/ownership/marks.ts';
import { Fence, outdated } from './fence.ts';
import { isOlder, type KfDefRecord } from '../store/record.ts';
import { newEpoch, recordLost } from '../store/records.ts';
import { roleOf } from '../objects/kinds.ts';
import { keptIn } from '../store/view.ts';
import { forget, recordUids } from './forget.ts';
import { Keeper } from '../plan/keep.ts';
import { type Found, type Located, locate } from '../plan/locate.ts';
import { Removal } from './removal.ts';
import { partition } from '../plan/unwanted.ts';

export interface Verdict {
  located: Located;
  /** Those that stay with another KfDef, or with nobody. */
  released: Found[];
  doomed: Found[];
  keeper: Keeper;
  /** Resources of our CRDs that would stay, with a finalizer and without their controller. */
  stranded: Found[];
}

/** Decides what a delete does to each object. It changes nothing. */
export async function judgeTeardown(
  context: Context,
  record: KfDefRecord,
  options: Pick<TeardownInput, 'orphan' | 'deleteData'>,
): Promise<Verdict> {
  const { orphan, deleteData } = options;
  const located = await locate(context, { ...record.kept, ...record.objects });
  const [current, keptBefore] = partition(located.ours, ({ key }) => key in record.objects || (deleteData && !orphan));
  const [released, doomed] = partition(current, (found) => orphan || isShared(context, found));
  const keeper = new Keeper(context, { doomed, staying: [...released, ...keptBefore], deleteData });
  await keeper.judgeObjects();

  const stranded: Found[] = [];
  const dependents: Found[] = [];
  await inParallel(
    doomed.filter(({ ref }) => roleOf(ref) === 'definition'),
    async (definition) => {
      const { objects } = await keeper.containers.contentsOf(definition);
      await keeper.judgeContainer(definition);
      for (const found of objects.filter(hasControllerFinalizer)) {
        if (!(await keeper.isGoing(found)) && keeper.kept.has(definition.key)) stranded.push(found);
        else if (!doomed.some(({ live }) => live.metadata.uid === found.live.metadata.uid)) dependents.push(found);
      }
    },
  );
  // These would go with their owner or their CRD anyway, but by then nothing would be left to finalize them.
  return { located, released, doomed: [...doomed, ...dependents], keeper, stranded };
}

function hasControllerFinalizer({ live }: Found): boolean {
  return (live.metadata.finalizers ?? []).some((name) => !['orphan', 'foregroundDeletion'].includes(name));
}

export function strandingProblem(stranded: Found[]): Problem {
  const names = stranded
    .slice(0, 10)
    .map(({ ref, live }) => `${describe(ref)} (${live.metadata.finalizers?.join(', ')})`);
  if (stranded.length > names.length) names.push(`and ${stranded.length - names.length} more`);
  const remedy = 'Delete them first, or use --delete-data to remove them too, or --orphan to leave everything';
  return failed(
    'WouldStrand',
    `nothing was removed: these would be kept with a finalizer and lose their controller: ${names.join(', ')}. ${remedy}`,
  );
}

/** Removes what a KfDef applied, as far as can be done now. Once nothing is left, its bundles and record go too. */
export async function teardown(context: Context, input: TeardownInput): Promise<TornDown> {
  let record = await context.services.records.read(context.holder);
  const untouched = { left: 0, kept: { count: 0, items: [] } };
  if (!record && input.expectsRecord) throw recordLost();
  if (!record) return input.onlyCheck ? untouched : { ...(await finish(context, undefined)), isAbsent: true };
  if (isOlder(input.stamp, record.stamp)) throw outdated();
  if (input.isBlind && !record.deleting && Object.keys(record.objects).length > 0) {
    throw new ProblemError(
      failed(
        'NoKfDef',
        'it is installed, but its workflow has ended: run "kfkeep restore" or apply the KfDef again, and then delete it',
      ),
    );
  }
  let verdict = await judgeTeardown(context, record, input);
  if (verdict.stranded.length > 0 && !record.deleting) throw new ProblemError(strandingProblem(verdict.stranded));
  if (input.onlyCheck) return untouched;

  const wasDeleting = record.deleting;
  record = await beginDeleting(context, record, input.stamp);
  // A write that landed since we looked, and before the new epoch, is one that its own step sees no reason to undo.
  if (!wasDeleting && verdict.located.gone.length > 0) verdict = await judgeTeardown(context, record, input);
  const { located, released, doomed, keeper } = verdict;
  record = await recordUids(context, record, located.ours);
  const removal = new Removal(context, new Fence(context, record.epoch), located);
  await inParallel(released, (found) => removal.letGo(found));
  const { kept } = record;
  const stillMarked = located.ours.filter(
    (found) => kept[found.key] && hasMark(found.live.metadata, context.markKey) && !released.includes(found),
  );
  await inParallel(stillMarked, (found) => removal.letGo(found, kept[found.key]?.reason));
  await removal.deleteAll(keeper, doomed);
  if (removal.problem?.reason === 'Forbidden' && (await isAccountGone(context))) {
    // Its namespace is being deleted, and waits for this teardown. Only our own mark is touched with our own rights.
    const forbidden = located.ours.filter(({ key }) => removal.problems.get(key)?.reason === 'Forbidden');
    await inParallel(forbidden, (found) =>
      removal.letGo(found, 'the service account that could delete it is gone', context.kube),
    );
  }

  record = await forget(context, record, removal);
  const left = new Set([...Object.keys(record.objects), ...removal.problems.keys()]).size;
  const isDone = left === 0 && doomed.every(({ key }) => removal.released.includes(key));
  return isDone ? finish(context, record) : { left: Math.max(1, left), problem: removal.problem, kept: keptIn(record) };
}

/** A new epoch stops every other step of the KfDef. */
function beginDeleting({ services, id }: Context, record: KfDefRecord, stamp: Stamp): Promise<KfDefRecord> {
  if (record.deleting && !isOlder(record.stamp, stamp)) return Promise.resolve(record);
  return services.records.update(id, (latest) => {
    if (latest.epoch !== record.epoch) throw outdated();
    return { ...latest, stamp, epoch: newEpoch(), deleting: true, applications: [], revisions: [] };
  });
}

async function isAccountGone({ kube, id, account }: Context): Promise<boolean> {
  const address = { resource: serviceAccounts, namespace: id.namespace, name: account };
  return account !== undefined && !(await kube.get(address, { metadataOnly: true }));
}

async function finish(context: Context, record: KfDefRecord | undefined): Promise<TornDown> {
  const { services, parts, id, holder } = context;
  // The record goes first: a late step that stores a bundle after the list below will find it gone, and clean up.
  if (record && Object.keys(record.kept).length === 0) await services.records.delete(id, record.epoch);
  else if (record?.intent)
    await services.records.update(id, (latest) =>
      latest.epoch === record.epoch ? { ...latest, intent: undefined } : latest,
    );
  const listed = await parts.list({ mayLag: false });
  const epoch = await services.records.epochOf(id);
  if (epoch !== undefined && epoch !== record?.epoch) throw outdated();
  await services.bundles.collect(parts, listed, []);
  await services.records.collect(id, listed);
  await dropCaches(services, holder);
  return { left: 0, kept: record ? keptIn(record) : { count: 0, items: [] } };
}

/** Frees what a worker holds for a KfDef that has been deleted. */
export async function dropCaches(services: Context['services'], holder: string): Promise<void> {
  services.observations.forget(holder);
  services.wanted.forget(holder);
  await services.sources.release(holder);
}
