import type { KfDefId } from '../../../kfdef/identity.ts';
import type { KubeObject, Metadata } from '../../../kube/object.ts';
import { digestOf } from '../digest.ts';

/** On every object that some KfDef holds, so that one watch per kind serves them all. */
export const managedLabel = 'kfkeep.dev/managed';

const markPattern = /^([a-z0-9-]+)\.kfdef\.kfkeep\.dev\/(.+)$/;
const managerPrefix = 'kfkeep/';

type Named = Pick<KfDefId, 'namespace' | 'name'>;

/** One KfDef's ownership of an object: the label `<namespace>.kfdef.kfkeep.dev/<name>: <rank>.<digest>`. */
export interface Mark {
  key: string;
  /** The order of arrival. The holder with the lowest rank writes the object. */
  rank: number;
  /** Of the manifest that this KfDef wants. */
  digest: string;
  /** Never read back. Writing it changes `resourceVersion`, so that a cancelled prune's late delete is refused. */
  returned?: number;
}

/** `namespace/name`, with the name cut to the 63 characters of a label key's last part. */
export function holderName({ namespace, name }: Named): string {
  return `${namespace}/${name.length <= 63 ? name : `${name.slice(0, 42)}-${digestOf(name)}`}`;
}

export function markKey(id: Named): string {
  return holderName(id).replace('/', '.kfdef.kfkeep.dev/');
}

/** The `namespace/name` in a mark's key. */
export function holderOf(key: string): string {
  return key.replace(markPattern, '$1/$2');
}

export function markLabels({ key, rank, digest, returned }: Mark): Record<string, string> {
  return { [key]: `${rank}.${digest}${returned ? `.${returned}` : ''}`, [managedLabel]: 'true' };
}

/** Earliest holder first. */
export function marksOn({ labels = {} }: Metadata): Mark[] {
  return Object.entries(labels)
    .filter(([key]) => markPattern.test(key))
    .map(([key, value]) => {
      const [rank, digest = ''] = value.split('.');
      return { key, rank: Number(rank) || 0, digest };
    })
    .sort(byArrival);
}

/** Whether the object has the mark of one KfDef, whichever manifest the mark is for. */
export function hasMark({ labels }: Metadata, markKey: string): boolean {
  return labels?.[markKey] !== undefined;
}

export function markOn(metadata: Metadata, markKey: string): Mark | undefined {
  return marksOn(metadata).find(({ key }) => key === markKey);
}

/** Whether another KfDef holds the object too. */
export function isShared(ours: { markKey: string }, { live }: { live: KubeObject }): boolean {
  return marksOn(live.metadata).some(({ key }) => key !== ours.markKey);
}

export function byArrival(a: Mark, b: Mark): number {
  return a.rank - b.rank || (a.key < b.key ? -1 : 1);
}

export function isOurLabel(key: string): boolean {
  return key === managedLabel || markPattern.test(key);
}

/** A field manager's name may have 128 characters. */
export function fieldManagerOf(id: Named): string {
  const manager = managerPrefix + holderName(id);
  return manager.length <= 128 ? manager : `${manager.slice(0, 107)}-${digestOf(manager)}`;
}

export function isKfkeepManager(manager = ''): boolean {
  return manager.startsWith(managerPrefix);
}
