import { describe } from '../../kube/object.ts';
import type { Comparison } from './comparison.ts';
import type { RevisionPlan } from './revision.ts';
import { type Found, locate } from './locate.ts';
import { sortUnwanted } from './unwanted.ts';
import { roleOf } from '../objects/kinds.ts';
import { namespaceKey } from '../objects/wanted.ts';
import { errorFate, type Fate } from './writes.ts';

export const sharedReason = 'another KfDef holds it too';

/** What would become of the objects that are no longer wanted, once every application has rendered and is in place. By key. */
export async function foreseePrune(comparison: Comparison, plan: RevisionPlan): Promise<Map<string, Fate>> {
  const { context, wanted, record } = comparison;
  const { prune } = context.policy;
  const dropped = new Set(plan.dropped);
  const claims = Object.entries(record.objects).filter(
    ([key]) => !wanted.items.has(key) && (prune || dropped.has(key)),
  );
  const located = await locate(context, Object.fromEntries(claims));
  const fates = new Map([...located.unseen].map(([key, problem]) => [key, errorFate(problem)]));
  const all = (among: Found[], fate: Fate): Map<string, Fate> => {
    for (const { key } of among) fates.set(key, fate);
    return fates;
  };

  const { shared, doomed, keeper } = await sortUnwanted(comparison, located.ours);
  const unwanted = [...shared, ...doomed];
  if (!prune) return all(unwanted, { action: 'keep', message: 'it is no longer rendered, and spec.prune is false' });

  for (const found of doomed) {
    const reason = newcomerIn(comparison, found);
    if (reason) await keeper.keep(found, reason);
  }
  await keeper.judgeObjects();
  await keeper.judgeContainers();
  for (const { key } of doomed) {
    const message = keeper.kept.get(key);
    fates.set(key, message ? { action: 'keep', message } : { action: 'prune' });
  }
  return all(shared, { action: 'keep', message: sharedReason });
}

/** By the time of the prune, a Namespace or CRD will hold the objects that are only about to be created. */
function newcomerIn({ wanted, writes }: Comparison, { key, ref }: Found): string | undefined {
  const role = roleOf(ref);
  if (role !== 'namespace' && role !== 'definition') return undefined;
  const newcomer = [...writes.keys()]
    .flatMap((written) => wanted.items.get(written) ?? [])
    .find((item) =>
      role === 'namespace'
        ? namespaceKey(item.ref.namespace) === key
        : `${item.resource?.plural}.${item.ref.group}` === ref.name,
    );
  return newcomer && `it holds ${describe(newcomer.ref)}`;
}
