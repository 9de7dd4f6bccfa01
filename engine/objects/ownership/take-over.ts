import { isDeepStrictEqual } from 'node:util';
import { type FieldSet, isMap, type KubeObject, type ManagedFields } from '../../../kube/object.ts';
import { owns } from './managers.ts';
import { isKfkeepManager } from './marks.ts';

const lastApplied = 'kubectl.kubernetes.io/last-applied-configuration';
const lastAppliedSteps = ['f:metadata', 'f:annotations', `f:${lastApplied}`];

/** Programs that installed KfDefs, or their manifests, before kfkeep. */
const installers =
  /^(kubectl|kubectl-(create|client-side-apply)|kfctl|(kubeflow|opendatahub)-operator|application\/apply-patch)$/;

/**
 * The `managedFields` that take an object over from its earlier appliers, or undefined if there are none. The fields
 * that they declared become ours, so that they go when a manifest drops them. Those that the server merely credited
 * them with, such as a default or a bound claim's `volumeName`, are left with no manager, and stay.
 * @param adopting this is our first write to the object
 */
export function inheritedFields(live: KubeObject, manager: string, adopting: boolean): ManagedFields[] | undefined {
  const entries = live.metadata.managedFields ?? [];
  const isOurs = (entry: ManagedFields): boolean => entry.manager === manager && entry.operation === 'Apply';
  const isPredecessor = (entry: ManagedFields): boolean =>
    !entry.subresource &&
    !isOurs(entry) &&
    (entry.manager === 'before-first-apply' ||
      (isKfkeepManager(entry.manager) && entry.operation === 'Apply') ||
      (adopting && (installers.test(entry.manager ?? '') || owns(entry, lastAppliedSteps))));
  const predecessors = entries.filter(isPredecessor);
  const [first] = predecessors;
  if (!first) return undefined;
  const ours = entries.find(isOurs) ?? { ...first, manager, operation: 'Apply', fieldsV1: {} };
  const declared = adopting ? declaredIn(live) : undefined;
  const inherited = predecessors
    // A set of fields means nothing in another version of the API.
    .filter((entry) => entry.apiVersion === ours.apiVersion)
    .map(({ operation, fieldsV1 = {} }) => (operation === 'Apply' ? fieldsV1 : partIn(fieldsV1, declared)));
  const fieldsV1 = inherited.reduce(union, ours.fieldsV1 ?? {});
  return [...entries.filter((entry) => !isOurs(entry) && !isPredecessor(entry)), { ...ours, fieldsV1 }];
}

function declaredIn({ metadata }: KubeObject): unknown {
  try {
    const declared = JSON.parse(metadata.annotations?.[lastApplied] ?? '') as KubeObject;
    const annotations = { ...declared.metadata.annotations, [lastApplied]: '' };
    return { ...declared, metadata: { ...declared.metadata, annotations } };
  } catch {
    return undefined;
  }
}

/** The part of a set of fields that a value has. */
function partIn(set: FieldSet, value: unknown): FieldSet {
  const part: FieldSet = {};
  for (const [step, rest] of Object.entries(set)) {
    const child = childOf(value, step);
    if (child === undefined || child === null) continue;
    const inner = partIn(rest, child);
    // An empty set would claim the whole of a field of which only parts were owned.
    if (Object.keys(rest).length === 0 || Object.keys(inner).length > 0) part[step] = inner;
  }
  return part;
}

function childOf(value: unknown, step: string): unknown {
  const name = step.slice(2);
  if (step === '.') return value;
  if (step.startsWith('f:')) return isMap(value) && Object.hasOwn(value, name) ? value[name] : undefined;
  if (!Array.isArray(value)) return undefined;
  const wanted: unknown = JSON.parse(name);
  if (!step.startsWith('k:') || !isMap(wanted)) return value.find((item) => isDeepStrictEqual(item, wanted));
  // A key that the item lacks was defaulted, as a port's protocol is.
  return value.find((item) => isMap(item) && Object.entries(wanted).every(([key, is]) => (item[key] ?? is) === is));
}

function union(a: FieldSet, b: FieldSet): FieldSet {
  const merged = { ...a };
  for (const [step, rest] of Object.entries(b)) merged[step] = union(merged[step] ?? {}, rest);
  return merged;
}
