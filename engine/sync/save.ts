import type { Intent } from '../../kfdef/intent.ts';
import type { InputOf, Stamp } from '../../kfdef/steps.ts';
import type { Context } from '../context.ts';
import { isSameAsStored } from '../plan/revision.ts';
import type { KfDefRecord } from '../store/record.ts';
import { requireLatest } from './fence.ts';

/** Writes what people have decided into the record. */
export async function save({ services, id }: Context, { stamp, intent }: InputOf<'save'>): Promise<void> {
  await services.records.update(id, (record) => {
    requireLatest(stamp, record);
    return withIntent(record, stamp, intent);
  });
}

/** The same record if only the generation differs, so that applying a KfDef again writes nothing. */
export function withIntent(record: KfDefRecord, stamp: Stamp, intent: Intent): KfDefRecord {
  const isSame = record.intent && isSameAsStored({ ...record.intent, generation: intent.generation }, intent);
  return isSame ? record : { ...record, stamp, intent };
}
