import type { DeleteOptions } from '../../kfdef/messages.ts';
import type { Spec } from '../../kfdef/schema.ts';
import type { State } from './state.ts';

/** What a delete may do, by the latest KfDef. */
export interface DeleteRules {
  isProtected: boolean;
  isOrphaning: boolean;
}

export function deleteRulesOf({ update, deletion }: State): DeleteRules {
  const { deletionProtection = false, deletionPolicy, prune } = update?.kfDef.spec ?? {};
  const byPolicy = deletionPolicy === 'Orphan' || (deletionPolicy === 'MirrorPrune' && !prune);
  return { isProtected: deletionProtection && !deletion, isOrphaning: deletion?.orphan ?? byPolicy };
}

export function whyNotDelete(
  { isProtected, isOrphaning }: DeleteRules,
  { orphan, deleteData }: DeleteOptions,
): string | undefined {
  if (isProtected) return 'spec.deletionProtection is set: apply the KfDef without it first';
  const isContradictory = deleteData && (orphan || isOrphaning);
  return isContradictory ? 'the objects are to be left running, so their data cannot be deleted' : undefined;
}

/** The stricter of the committed setting and the new one, so that an update cannot wave itself through. */
export function gateBetween(...settings: (Spec['approval'] | undefined)[]): Spec['approval'] {
  return (['always', 'destructive'] as const).find((level) => settings.includes(level)) ?? 'never';
}

export function gateOf({ approval, update }: State): Spec['approval'] {
  return gateBetween(approval, update?.kfDef.spec.approval);
}
