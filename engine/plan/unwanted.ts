import type { Comparison } from './comparison.ts';
import { isShared } from '../objects/ownership/marks.ts';
import { namespaceKey } from '../objects/wanted.ts';
import { Keeper } from './keep.ts';
import type { Found } from './locate.ts';

export interface Unwanted {
  /** Still wanted under another group. One object can be served under two, as Ingress was. */
  aliases: Found[];
  shared: Found[];
  doomed: Found[];
  /** It has yet to judge the doomed. */
  keeper: Keeper;
}

/** Sorts the objects that a revision no longer renders, given a comparison that has looked at all that it does. */
export async function sortUnwanted({ context, wanted, record, found }: Comparison, ours: Found[]): Promise<Unwanted> {
  const items = [...wanted.items.values()];
  const wantedUids = new Set(items.flatMap(({ key }) => [found.get(key)?.metadata.uid, record.objects[key]?.uid]));
  const [aliases, unwanted] = partition(ours, ({ live }) => wantedUids.has(live.metadata.uid));
  const [shared, doomed] = partition(unwanted, (object) => isShared(context, object));
  const staying = items.flatMap(({ key, ref, resource }): Found[] => {
    const live = found.get(key);
    return live && resource ? [{ key, ref, resource, live }] : [];
  });
  const keeper = new Keeper(context, { doomed, staying: [...staying, ...shared], deleteData: false });
  const own = doomed.find(({ key }) => key === namespaceKey(context.id.namespace));
  if (own) await keeper.keep(own, "it is the KfDef's own namespace");
  return { aliases, shared, doomed, keeper };
}

export function partition<T>(items: T[], test: (item: T) => boolean): [T[], T[]] {
  return [items.filter(test), items.filter((item) => !test(item))];
}
