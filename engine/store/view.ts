import type { Capped, ObjectNote, RevisionStatus } from '../../kfdef/status.ts';
import { keptIn } from '../sync/forget.ts';
import type { KfDefRecord, WantedApplication } from './record.ts';

/** What a workflow may know of a record: nothing that grows with the number of objects. */
export interface RecordView {
  epoch: string;
  applications: WantedApplication[];
  history: RevisionStatus[];
  /** How many objects are no longer wanted and not yet pruned. */
  unwanted: number;
  kept: Capped<ObjectNote>;
}

export function viewOf(record: KfDefRecord): RecordView {
  return {
    epoch: record.epoch,
    applications: record.applications,
    history: record.revisions.map(({ status }) => status),
    unwanted: Object.values(record.objects).filter(({ dropped }) => dropped !== undefined).length,
    kept: keptIn(record),
  };
}
