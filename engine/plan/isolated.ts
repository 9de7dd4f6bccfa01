import type { Context } from '../context.ts';
import { Observations } from '../store/observations.ts';
import { Parts } from '../store/parts.ts';
import { WantedCache } from '../store/wanted-cache.ts';

/** Reading a damaged bundle deletes it, which is for a real pass to do. */
class UntouchedParts extends Parts {
  override async delete(): Promise<void> {}
}

/** A context with its own caches, so that what a preview reads or plans never affects a real pass. */
export function isolated(context: Context): Context {
  return {
    ...context,
    services: { ...context.services, observations: new Observations(), wanted: new WantedCache() },
    parts: new UntouchedParts(context.kube, context.holder),
  };
}
