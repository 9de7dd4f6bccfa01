import { type KfDefId, workflowIdOf } from '../../kfdef/identity.ts';
import type { RecordSummary } from '../../kfdef/preview.ts';
import type { Context } from '../context.ts';
import { problemOf } from '../objects/failures.ts';
import { holderName } from '../objects/ownership/marks.ts';
import { inParallel } from '../objects/parallel.ts';
import { isBeingKept } from '../store/record.ts';

/** The KfDefs that are installed under this cluster name, by their records. */
export async function listRecords(context: Context): Promise<RecordSummary[]> {
  const ids = (await context.services.records.list()).filter(({ cluster }) => cluster === context.id.cluster);
  ids.sort((a, b) => (workflowIdOf(a) < workflowIdOf(b) ? -1 : 1));
  return (await inParallel(ids, (id) => summaryOf(context, id))).flat();
}

async function summaryOf({ services }: Context, id: KfDefId): Promise<RecordSummary[]> {
  try {
    const record = await services.records.read(holderName(id));
    if (!record || !isBeingKept(record)) return [];
    // Repairing without the KfDef could use more rights than its service account has.
    const obstacle = 'its record is from release 0.1.0, and does not hold the KfDef: apply it';
    return [record.intent ? id : { ...id, obstacle }];
  } catch (error) {
    const { type, message } = problemOf(error);
    if (type === 'pending') throw error;
    return [{ ...id, obstacle: message }];
  }
}
