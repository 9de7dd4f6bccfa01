import type { FieldSet, KubeObject, ManagedFields } from '../../../kube/object.ts';
import { isKfkeepManager } from './marks.ts';

/** A tool that people run by hand. What it changed is drift, even in a field that controllers may take. */
export function isHandTool(manager = ''): boolean {
  return /^(kubectl|oc|k9s|before-first-apply)($|[-/])/.test(manager);
}

/** The `managedFields` of other managers, except those for status, which no manifest sets. */
export function otherManagers({ metadata }: KubeObject): ManagedFields[] {
  return (metadata.managedFields ?? []).filter(
    (entry) => !isKfkeepManager(entry.manager) && entry.subresource !== 'status',
  );
}

export function owns({ fieldsV1 }: ManagedFields, steps: string[]): boolean {
  return steps.reduce<FieldSet | undefined>((set, step) => set?.[step], fieldsV1) !== undefined;
}

function hasMore(a: FieldSet = {}, b: FieldSet = {}): boolean {
  return Object.entries(a).some(([step, rest]) => !b[step] || hasMore(rest, b[step]));
}

/** The manager that caused drift: the last that an apply would take fields from. A removed field names none. */
export function changedBy(live: KubeObject, applied: KubeObject): string | undefined {
  const after = otherManagers(applied);
  const losers = otherManagers(live).filter((entry) => {
    const same = after.find(
      (other) =>
        other.manager === entry.manager &&
        other.operation === entry.operation &&
        other.subresource === entry.subresource,
    );
    return hasMore(entry.fieldsV1, same?.fieldsV1);
  });
  return losers.sort((a, b) => (a.time ?? '').localeCompare(b.time ?? '')).at(-1)?.manager;
}
