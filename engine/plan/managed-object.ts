import { field, type KubeObject } from '../../kube/object.ts';
import type { Context } from '../context.ts';
import { digestOf } from '../objects/digest.ts';
import { cedeToControllers, ignoredPaths, keepLiveValue } from '../objects/ownership/cede.ts';
import { type Mark, markLabels, marksOn } from '../objects/ownership/marks.ts';
import type { Item } from '../objects/wanted.ts';
import type { Entry } from '../store/record.ts';
import type { Target } from './read-live.ts';

const rolledAnnotation = 'kfkeep.dev/rolled-for-revision';

/** A wanted object whose kind is served, with what the record says of it. */
export interface ManagedObject extends Omit<Item, 'resource'>, Target {
  entry: Entry;
  /** A digest of everything that decides what is applied: the manifest, a roll, and the ignored fields. */
  want: string;
}

export function wantOf({ policy }: Context, item: Item, entry: Entry): string {
  const ignored = policy.ignore.length > 0 ? ignoredPaths(policy.ignore, item.manifest) : [];
  const extras = [entry.rolled, ignored, entry.returned];
  return entry.rolled || entry.returned || ignored.length > 0 ? digestOf([item.digest, ...extras]) : item.digest;
}

/** This KfDef's mark for an object. If the mark or the object was deleted, the rank in the record is used again. */
export function markFor({ markKey }: Context, { entry, digest }: ManagedObject, live: KubeObject | undefined): Mark {
  const marks = live ? marksOn(live.metadata) : [];
  const last = marks.at(-1);
  const arrival = entry.uid ? (entry.rank ?? 0) : last ? last.rank + 1 : 0;
  return {
    key: markKey,
    rank: marks.find(({ key }) => key === markKey)?.rank ?? arrival,
    digest,
    returned: entry.returned,
  };
}

/** What is sent to the API server. */
export function bodyOf(context: Context, object: ManagedObject, live: KubeObject | undefined): KubeObject {
  const { manifest, entry } = object;
  const body = live || entry.rolled ? structuredClone(manifest) : { ...manifest };
  if (live) {
    for (const pointer of ignoredPaths(context.policy.ignore, manifest)) keepLiveValue(body, live, pointer);
    cedeToControllers(body, live);
  }
  const template = field<{ metadata?: { annotations?: object } }>(body, 'spec.template');
  if (entry.rolled && template) {
    const annotations = { ...template.metadata?.annotations, [rolledAnnotation]: String(entry.rolled) };
    template.metadata = { ...template.metadata, annotations };
  }
  const labels = { ...body.metadata.labels, ...markLabels(markFor(context, object, live)) };
  return { ...body, metadata: { ...body.metadata, labels, uid: live?.metadata.uid } };
}

/** True if the object existed before this KfDef wrote it, and no KfDef holds it. */
export function isUnclaimed({ entry }: ManagedObject, live: KubeObject): boolean {
  return !entry.uid && marksOn(live.metadata).length === 0;
}
