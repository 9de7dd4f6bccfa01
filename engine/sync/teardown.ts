import { failed, type Problem, ProblemError } from '../../kfdef/problem.ts';
import type { TeardownInput, TornDown } from '../../kfdef/steps.ts';
import { describe } from '../../kube/object.ts';
import { serviceAccounts } from '../../kube/resource.ts';
import type { Context } from '../context.ts';
import { roleOf } from '../objects/kinds.ts';
import { hasMark, isShared } from '../objects/ownership/marks.ts';
import { inParallel } from '../objects/parallel.ts';
import { DeletionGuard } from '../plan/deletion-guard.ts';
import { type Found, type Located, locate } from '../plan/locate.ts';
import { partition } from '../plan/unwanted.ts';
import { isOlder, type KfDefRecord } from '../store/record.ts';
import { newEpoch, recordLost } from '../store/records.ts';
import { keptIn } from '../store/view.ts';
import { Fence, outdated } from './fence.ts';
import { forget, recordUids } from './forget.ts';
import { Removal } from './removal.ts';
import { listNames } from './report.ts';

export interface TeardownPlan {
  located: Located;
  /** Objects that only lose our mark: they are shared with another KfDef, or orphaned. */
  released: Found[];
  toDelete: Found[];
  guard: DeletionGuard;
  /** Resources of our CRDs that would stay, with a finalizer and without their controller. */
  stranded: Found[];
}

/** Decides what a delete does to each object. It changes nothing. */
export async function planTeardown(
  context: Context,
  record: KfDefRecord,
  options: Pick<TeardownInput, 'orphan' | 'deleteData'>,
): Promise<TeardownPlan> {
  const { orphan, deleteData } = options;
  const located = await locate(context, { ...record.kept, ...record.objects });
  const [current, keptBefore] = partition(located.ours, ({ key }) => key in record.objects || (deleteData && !orphan));
  const [released, toDelete] = partition(current, (found) => orphan || isShared(context, found));
  const guard = new DeletionGuard(context, { toDelete, staying: [...released, ...keptBefore], deleteData });
  await guard.checkObjects();

  const stranded: Found[] = [];
  const dependents: Found[] = [];
  await inParallel(
    toDelete.filter(({ ref }) => roleOf(ref) === 'definition'),
    async (definition) => {
      const { objects } = await guard.containers.contentsOf(definition);
      await guard.checkContainer(definition);
      for (const found of objects.filter(hasControllerFinalizer)) {
        if (!(await guard.willBeDeleted(found)) && guard.kept.has(definition.key)) stranded.push(found);
        else if (!toDelete.some(({ live }) => live.metadata.uid === found.live.metadata.uid)) dependents.push(found);
      }
    },
  );
  // These would go with their owner or their CRD anyway, but by then nothing would be left to finalize them.
  return { located, released, toDelete: [...toDelete, ...dependents], guard, stranded };
}

function hasControllerFinalizer({ live }: Found): boolean {
  return (live.metadata.finalizers ?? []).some((name) => !['orphan', 'foregroundDeletion'].includes(name));
}

export function strandingProblem(stranded: Found[]): Problem {
  const names = stranded.map(({ ref, live }) => `${describe(ref)} (${live.metadata.finalizers?.join(', ')})`);
  const remedy = 'Delete them first, or use --delete-data to remove them too, or --orphan to leave everything';
  return failed(
    'WouldStrand',
    `nothing was removed: these would be kept with a finalizer and lose their controller: ${listNames(names)}. ${remedy}`,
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
  let plan = await planTeardown(context, record, input);
  if (plan.stranded.length > 0 && !record.deleting) throw new ProblemError(strandingProblem(plan.stranded));
  if (input.onlyCheck) return untouched;

  const wasDeleting = record.deleting;
  record = await beginDeleting(context, record, input);
  // An object created between the plan and the new epoch is not undone by the step that created it, so plan again.
  if (!wasDeleting && plan.located.gone.length > 0) plan = await planTeardown(context, record, input);
  const { located, released, toDelete, guard } = plan;
  record = await recordUids(context, record, located.ours);
  const removal = new Removal(context, new Fence(context, record.epoch), located);
  await inParallel(released, (found) => removal.release(found));
  const { kept } = record;
  const stillMarked = located.ours.filter(
    (found) => kept[found.key] && hasMark(found.live.metadata, context.markKey) && !released.includes(found),
  );
  await inParallel(stillMarked, (found) => removal.release(found, kept[found.key]?.reason));
  await removal.deleteAll(guard, toDelete);
  if (removal.problem?.reason === 'Forbidden' && (await isAccountGone(context))) {
    // Its namespace is being deleted, and waits for this teardown. Only our own mark is touched with our own rights.
    const forbidden = located.ours.filter(({ key }) => removal.problems.get(key)?.reason === 'Forbidden');
    await inParallel(forbidden, (found) =>
      removal.release(found, 'the service account that could delete it is gone', context.kube),
    );
  }

  record = await forget(context, record, removal);
  const left = new Set([...Object.keys(record.objects), ...removal.problems.keys()]).size;
  const isDone = left === 0 && toDelete.every(({ key }) => removal.released.has(key));
  return isDone ? finish(context, record) : { left: Math.max(1, left), problem: removal.problem, kept: keptIn(record) };
}

/** A new epoch stops every other step of the KfDef. The delete goes into the intent too, as its own save may have failed. */
function beginDeleting(
  { services, id, policy }: Context,
  record: KfDefRecord,
  input: TeardownInput,
): Promise<KfDefRecord> {
  const { stamp, orphan, deleteData } = input;
  if (record.deleting && !isOlder(record.stamp, stamp)) return Promise.resolve(record);
  return services.records.update(id, (latest) => {
    if (latest.epoch !== record.epoch) throw outdated();
    const deletion = { ...latest.intent?.deletion, orphan, deleteData, policy };
    const intent = latest.intent && { ...latest.intent, deletion };
    return { ...latest, intent, stamp, epoch: newEpoch(), deleting: true, applications: [], revisions: [] };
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
