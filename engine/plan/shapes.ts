import { isDeepStrictEqual } from 'node:util';
import { type FieldSet, isMap, type KubeObject, type ManagedFields } from '../../kube/object.ts';
import { isOurLabel } from '../objects/ownership/marks.ts';

const serverFields = ['managedFields', 'resourceVersion', 'uid', 'generation', 'creationTimestamp', 'selfLink'];

/** What a person compares. Our marks go too: they hold a digest of the manifest, by which a value could be guessed. */
export function contentOf({ status: _status, ...object }: KubeObject): Record<string, unknown> {
  const { labels: all } = object.metadata;
  const labels = isMap(all) ? Object.fromEntries(Object.entries(all).filter(([key]) => !isOurLabel(key))) : all;
  const metadata = Object.entries({ ...object.metadata, labels }).filter(
    ([key, value]) => !serverFields.includes(key) && !(isMap(value) && Object.keys(value).length === 0),
  );
  return { ...object, metadata: Object.fromEntries(metadata) };
}

/** The part of another object that stands where a child of this one does. Items of lists go by name, if they can. */
export function counterpart(other: unknown, step: string | number, child: unknown): unknown {
  if (typeof step === 'string') return isMap(other) && Object.hasOwn(other, step) ? other[step] : undefined;
  if (!Array.isArray(other)) return undefined;
  if (!isMap(child) || typeof child.name !== 'string') return other[step];
  const isNamesake = (item: unknown): boolean => isMap(item) && item.name === child.name;
  return isNamesake(other[step]) ? other[step] : other.find(isNamesake);
}

/** A live value without the fields that none of the manifests has, for when no dry run can fill in the defaults. */
export function limitedTo(live: unknown, manifests: unknown[]): unknown {
  if (manifests.length === 0) return live;
  const partsAt = (step: string | number, child: unknown): unknown[] =>
    manifests.map((manifest) => counterpart(manifest, step, child)).filter((part) => part !== undefined);
  if (Array.isArray(live)) return live.map((item, index) => limitedTo(item, partsAt(index, item)));
  if (!isMap(live)) return live;
  const entries = Object.entries(live).map(([key, child]) => [key, child, partsAt(key, child)] as const);
  return Object.fromEntries(
    entries.filter(([, , parts]) => parts.length > 0).map(([key, child, parts]) => [key, limitedTo(child, parts)]),
  );
}

/**
 * Removes from a dry run's result, in place, what the real write would. That first takes over the fields of earlier
 * appliers and then applies, and one dry run cannot build on another.
 * @param inherited the managers after the take-over
 */
export function dropInherited(applied: KubeObject, inherited: ManagedFields[], manager: string): void {
  const isOurs = (entry: ManagedFields): boolean => entry.manager === manager && entry.operation === 'Apply';
  const owners = [
    ...inherited.filter((entry) => !isOurs(entry)),
    ...(applied.metadata.managedFields ?? []).filter(isOurs),
  ];
  drop(
    applied,
    inherited.find(isOurs)?.fieldsV1 ?? {},
    owners.map(({ fieldsV1 = {} }) => fieldsV1),
  );
}

function drop(value: unknown, before: FieldSet, after: FieldSet[]): void {
  for (const [step, inner] of Object.entries(before)) {
    const place = step === '.' ? undefined : placeOf(value, step);
    if (place === undefined) continue;
    const owned = after.flatMap((set) => set[step] ?? []);
    const child: unknown = Reflect.get(value as object, place);
    drop(child, inner, owned);
    // A map or a list goes only with its last entry: what is left in it belongs to nobody, and stays.
    const hasRest = typeof place === 'string' && Object.keys(inner).length > 0 && Object.keys(child ?? {}).length > 0;
    if (owned.length > 0 || hasRest) continue;
    if (Array.isArray(value)) value.splice(Number(place), 1);
    else Reflect.deleteProperty(value as object, place);
  }
}

function placeOf(value: unknown, step: string): string | number | undefined {
  const name = step.slice(2);
  if (step.startsWith('f:')) return isMap(value) && Object.hasOwn(value, name) ? name : undefined;
  if (!Array.isArray(value)) return undefined;
  const wanted: unknown = JSON.parse(name);
  const index = value.findIndex((item) =>
    step.startsWith('k:') && isMap(wanted) && isMap(item)
      ? Object.entries(wanted).every(([key, is]) => item[key] === is)
      : isDeepStrictEqual(item, wanted),
  );
  return index < 0 ? undefined : index;
}
