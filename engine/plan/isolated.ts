import { Observations } from '../store/observations.ts';
import type { Context } from '../context.ts';
import { Parts } from '../store/parts.ts';
import { WantedCache } from '../store/wanted-cache.ts';

/** Reading a damaged bundle deletes it, which is for a real pass to do. */
class UntouchedParts extends Parts {
  override async delete(): Promise<void> {}
}

/** A context with a memory of its own: real passes must not take what a preview saw, or wanted, for theirs. */
export function isolated(context: Context): Context {
  return {
    ...context,
    services: { ...context.services, observations: new Observations(), wanted: new WantedCache() },
    parts: new UntouchedParts(context.kube, context.holder),
  };
}
