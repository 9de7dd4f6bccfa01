import type { Opened, OpenInput } from '../../kfdef/steps.ts';
import type { Context } from '../context.ts';
import { blankRecord, isBeingKept, type KfDefRecord } from '../store/record.ts';
import { newEpoch } from '../store/records.ts';
import { viewOf } from '../store/view.ts';
import { outdated, requireLatest } from './fence.ts';
import { rebuildRecord } from './rebuild.ts';

/** Identifies the cluster, and claims or creates the KfDef's record there. Null if there is nothing to restore. */
export async function open(context: Context, input: OpenInput): Promise<Opened | null> {
  const { services, id, holder } = context;
  const { stamp, intent, known } = input;
  const clusterUid = await services.cluster.uid();
  const opened = (record: KfDefRecord): Opened => {
    const isSaved = record.intent === intent;
    return { clusterUid, view: viewOf(record), isSaved, intent: isSaved ? undefined : record.intent };
  };
  const found = await services.records.read(holder);
  if (!intent && !(found?.intent && isBeingKept(found))) return null;
  if (found) return opened(await services.records.update(id, (record) => claim(record, input)));

  const blank = { ...blankRecord(stamp, newEpoch()), intent };
  const { record, loss } = known ? await rebuildRecord(context, blank, known) : { record: blank, loss: undefined };
  if (!(await services.records.create(id, record))) throw outdated();
  // A worker that stalled in this step may wake after the KfDef has been deleted.
  if (!(await services.isRunning(id))) await services.records.delete(id, record.epoch);
  return { ...opened(record), loss };
}

/** The new stamp shuts out earlier writes that are still on their way, and a new epoch an earlier workflow's steps. */
function claim(record: KfDefRecord, { stamp, intent }: OpenInput): KfDefRecord {
  requireLatest(stamp, record);
  // A delete left the record, for what it kept or because it was cut short, and the KfDef has been applied again.
  if (record.deleting && intent && !intent.deletion)
    return { ...blankRecord(stamp, newEpoch()), objects: record.objects, kept: record.kept, intent };
  return { ...record, stamp, epoch: stamp.startedAt === record.stamp.startedAt ? record.epoch : newEpoch() };
}
