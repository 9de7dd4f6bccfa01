import { isKfkeepManager, managedLabel, marksOn } from '../../engine/objects/ownership/marks.ts';
import type { KubeClient } from '../../kube/client.ts';
import { keyOf, type KubeObject, refOf } from '../../kube/object.ts';
import type { Resource } from '../../kube/resource.ts';
import { listAndWatch } from '../../kube/watch.ts';
import type { WatchEvent } from './examine.ts';

export interface KindWatchHandlers {
  /** Called once for each KfDef whose mark the object has or had. */
  onEvent(markKey: string, event: WatchEvent): void;
  /** The objects of this kind that this worker's steps saw before the watch began, which may have changed since. */
  seenBefore(): [markKey: string, key: string][];
  onError(error: unknown): void;
}

interface Indexed {
  resourceVersion?: string;
  /** The value of each mark, by its key. */
  marks: Map<string, string>;
}

/** Watches the metadata of every managed object of one kind, for all the KfDefs that hold one. */
export function watchKind(
  client: KubeClient,
  kind: Omit<Resource, 'namespaced'>,
  handlers: KindWatchHandlers,
  signal: AbortSignal,
): Promise<void> {
  const resource = { ...kind, namespaced: true };
  let index: Map<string, Indexed> | undefined;

  function handle(known: Map<string, Indexed>, key: string, object: KubeObject | undefined, isDeleted: boolean): void {
    const before = known.get(key);
    const now = indexed(object);
    if (isDeleted) known.delete(key);
    else known.set(key, now);
    if (!isDeleted && before?.resourceVersion === now.resourceVersion) return;
    for (const markKey of new Set([...(before?.marks.keys() ?? []), ...now.marks.keys()])) {
      const isNewMark = now.marks.has(markKey) && now.marks.get(markKey) !== before?.marks.get(markKey);
      handlers.onEvent(markKey, {
        key,
        resource,
        object,
        isDeleted,
        wasApplied: !isDeleted && isNewMark && isLastWrittenByUs(object),
      });
    }
  }

  function onList(objects: KubeObject[]): void {
    const listed = new Map(objects.map((object) => [keyOf(refOf(object)), object]));
    const known = index;
    if (known) {
      for (const key of new Set([...known.keys(), ...listed.keys()]))
        handle(known, key, listed.get(key), !listed.has(key));
      return;
    }
    index = new Map([...listed].map(([key, object]) => [key, indexed(object)]));
    for (const [markKey, key] of handlers.seenBefore()) {
      handlers.onEvent(markKey, {
        key,
        resource,
        object: listed.get(key),
        isDeleted: !listed.has(key),
        wasApplied: false,
      });
    }
  }

  return listAndWatch(
    client,
    { resource },
    { labelSelector: managedLabel, metadataOnly: true },
    {
      onList,
      onEvent: (type, object) => index && handle(index, keyOf(refOf(object)), object, type === 'DELETED'),
      onError: (error) => handlers.onError(error),
    },
    signal,
  );
}

function indexed(object: KubeObject | undefined): Indexed {
  const marks = object ? marksOn(object.metadata) : [];
  return {
    resourceVersion: object?.metadata.resourceVersion,
    marks: new Map(marks.map(({ key, rank, digest }) => [key, `${rank}.${digest}`])),
  };
}

function isLastWrittenByUs(object: KubeObject | undefined): boolean {
  const entries = object?.metadata.managedFields ?? [];
  const latest = entries
    .map(({ time = '' }) => time)
    .sort()
    .at(-1);
  return entries.some(({ manager, time }) => time === latest && isKfkeepManager(manager));
}
