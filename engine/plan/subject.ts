import { field, type KubeObject } from '../../kube/object.ts';
import type { Context } from '../context.ts';
import { digestOf } from '../objects/digest.ts';
import { cedeToControllers, ignoredPaths, keepLiveValue } from '../objects/ownership/cede.ts';
import { type Mark, markLabels, marksOn } from '../objects/ownership/marks.ts';
import type { Entry } from '../store/record.ts';
import type { Item } from '../objects/wanted.ts';
import type { Target } from './read-live.ts';

const rolledAnnotation = 'kfkeep.dev/rolled-for-revision';

/** A wanted object whose kind is served, with what the record says of it. */
export interface Subject extends Omit<Item, 'resource'>, Target {
  entry: Entry;
  /** Stands for all that decides what is sent: the manifest, a roll, and the ignored fields. */
  want: string;
}

export function wantOf({ policy }: Context, item: Item, entry: Entry): string {
  const ignored = policy.ignore.length > 0 ? ignoredPaths(policy.ignore, item.manifest) : [];
  const extras = [entry.rolled, ignored, entry.returned];
  return entry.rolled || entry.returned || ignored.length > 0 ? digestOf([item.digest, ...extras]) : item.digest;
}

/** The mark that we have or would take. One who was stripped of it, or lost the object, returns to its old rank. */
export function markFor({ markKey }: Context, { entry, digest }: Subject, live: KubeObject | undefined): Mark {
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
export function bodyOf(context: Context, subject: Subject, live: KubeObject | undefined): KubeObject {
  const { manifest, entry } = subject;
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
  const labels = { ...body.metadata.labels, ...markLabels(markFor(context, subject, live)) };
  return { ...body, metadata: { ...body.metadata, labels, uid: live?.metadata.uid } };
}

/** The object was there before us, and no KfDef holds it. */
export function isUnclaimed({ entry }: Subject, live: KubeObject): boolean {
  return !entry.uid && marksOn(live.metadata).length === 0;
}
