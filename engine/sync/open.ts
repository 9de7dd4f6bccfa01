import type { Context } from '../context.ts';
import { outdated } from './fence.ts';
import { blankRecord, isOlder, type Stamp } from '../store/record.ts';
import { newEpoch } from '../store/records.ts';
import { type RecordView, viewOf } from '../store/view.ts';

export interface Opened {
  clusterUid: string;
  view: RecordView;
}

/** Meets the cluster, and finds the KfDef's record there or starts one. */
export async function open(context: Context, { stamp }: { stamp: Stamp }): Promise<Opened> {
  const { services, id, holder } = context;
  const clusterUid = await services.cluster.uid();
  const blank = blankRecord(stamp, newEpoch());
  const found = await services.records.read(holder);
  if (found && !found.deleting) return { clusterUid, view: viewOf(found) };
  if (found) {
    // A delete left it, for what it kept or because it was cut short.
    const revived = await services.records.update(id, (record) => {
      if (!record.deleting) return record;
      if (isOlder(stamp, record.stamp)) throw outdated();
      return { ...blank, objects: record.objects, kept: record.kept };
    });
    return { clusterUid, view: viewOf(revived) };
  }
  if (!(await services.records.create(id, blank))) throw outdated();
  // A worker that stalled in this step may wake after the KfDef has been deleted.
  if (!(await services.isRunning(id))) await services.records.delete(id, blank.epoch);
  return { clusterUid, view: viewOf(blank) };
}
