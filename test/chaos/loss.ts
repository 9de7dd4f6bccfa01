import { type Driver, persist } from './driver.ts';
import type { Rig } from './rig.ts';

/** Has `destroy` end these KfDefs' workflows while nothing is being sent to them, and then does as a person would. */
export async function loseWorkflows(rig: Rig, drivers: Driver[], destroy: () => Promise<void>): Promise<void> {
  let allAreStill!: () => void;
  let awaited = drivers.length;
  const outage = new Promise<void>((resolve) => (allAreStill = resolve))
    .then(destroy)
    .then(() => persist(() => restore(rig, drivers)));
  const arrive = () => {
    if (--awaited === 0) allAreStill();
    return outage;
  };
  await Promise.all(drivers.map((driver) => driver.outlast(arrive)));
}

/** It acts on the whole cluster, but only these KfDefs are its caller's concern. */
async function restore({ kfkeep, cluster }: Rig, drivers: Driver[]): Promise<void> {
  const failures = (await kfkeep.restore({ cluster, signal: AbortSignal.timeout(60_000) })).filter(
    ({ outcome, namespace, name }) =>
      outcome === 'Failed' && drivers.some(({ id }) => id.namespace === namespace && id.name === name),
  );
  if (failures.length > 0) throw new Error(`restore failed: ${JSON.stringify(failures)}`);
}
