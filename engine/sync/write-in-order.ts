import { setTimeout as delay } from 'node:timers/promises';
import { pending } from '../../kfdef/problem.ts';
import { describe, type KubeObject } from '../../kube/object.ts';
import { namespaces } from '../../kube/resource.ts';
import { inParallel } from '../context.ts';
import { rethrowIfFatal } from '../objects/failures.ts';
import { heldBy, isCreatedOnce } from '../objects/ownership/exemptions.ts';
import { markOn } from '../objects/ownership/marks.ts';
import { roleOf } from '../objects/kinds.ts';
import { isMutatingWebhook, lastWave, Order, waveOf } from '../objects/order.ts';
import type { Item } from '../objects/wanted.ts';
import { glanceAt } from '../plan/read-live.ts';
import type { Observed } from '../store/observations.ts';
import type { Pass } from './pass.ts';

/** Another application's step is usually moments away. A longer wait is the workflow's, and holds no worker slot. */
const patienceMs = 1000;
const pollMs = 200;
/** While that step runs on this very worker, waiting for it costs no request, and saves a step. */
const localPatienceMs = 2500;
const localPollMs = 25;
const lullMs = 300;
const longestYieldMs = 10_000;

export async function orderOf({ context, wanted }: Pass, items: Item[]): Promise<Order> {
  const all = [...wanted.items.values()];
  const workloads = (items.some(isMutatingWebhook) ? all : items).filter((item) => roleOf(item.ref) === 'workload');
  const names = new Set(all.some(isMutatingWebhook) ? workloads.map(({ ref }) => ref.namespace) : []);
  const labels = await inParallel(names, async (name) => {
    const live = await context.kube.get({ resource: namespaces, name }, { metadataOnly: true });
    return [name, live?.metadata.labels] as const;
  });
  return new Order(wanted, new Map(labels));
}

/**
 * Makes the writes that a pass has left, each after what it needs.
 * @param absent applications that are not about to apply anything, and so are not waited for
 * @returns the applications that some objects still wait for
 */
export async function writeInOrder(pass: Pass, order: Order, items: Item[], absent: string[]): Promise<string[]> {
  const observed = pass.context.services.observations.of(pass.context.holder);
  const inPlace = new Set<string>();
  const blockers = new Map(items.map((item) => [item, order.prerequisitesOf(item)]));

  function isMet(prerequisite: Item): boolean {
    if (pass.writes.has(prerequisite.key)) return false;
    const result = pass.results.get(prerequisite.key);
    if (!result) return inPlace.has(prerequisite.key) || absent.includes(prerequisite.application);
    // What failed for good is not waited for, except configuration: pods that started without it would keep the old.
    return !result.problem || (result.problem.type === 'failed' && roleOf(prerequisite.ref) !== 'support');
  }

  const left = (): Item[] => items.filter(({ key }) => pass.writes.has(key));
  const unmet = (item: Item): Item[] => blockers.get(item)?.filter((prerequisite) => !isMet(prerequisite)) ?? [];
  const elsewhere = (of: Item[]): Item[] =>
    [...new Set(of.flatMap(unmet))].filter(({ key }) => !pass.writes.has(key) && !pass.results.has(key));

  for (let lastProgress = performance.now(); left().length > 0;) {
    const before = left().length;
    for (let index = 0; index <= lastWave; index++) {
      const wave = left().filter((item) => waveOf(item) === index);
      await inParallel(elsewhere(wave), async (other) => (await isInPlace(pass, other)) && inPlace.add(other.key));
      const ready = wave.filter((item) => unmet(item).length === 0);
      if (ready.some(({ canWait }) => canWait)) await lull(observed, pass.context.signal);
      await inParallel(ready, async (item) => {
        await pass.write(item);
        if (!item.canWait) observed.lastWriteAt = performance.now();
      });
    }
    const awaited = elsewhere(left());
    const isLocal = awaited.every(({ key }) => observed.isBusy(key));
    if (left().length < before) lastProgress = performance.now();
    else if (awaited.length === 0 || performance.now() - lastProgress > (isLocal ? localPatienceMs : patienceMs)) break;
    else await delay(isLocal ? localPollMs : pollMs, undefined, { signal: pass.context.signal });
  }

  const awaited = elsewhere(left()).map(({ application }) => application);
  for (const [item, [first = item]] of left().map((waiting) => [waiting, unmet(waiting)] as const)) {
    const where = first.application === item.application ? '' : ` of application "${first.application}"`;
    pass.results.set(item.key, {
      problem: pending('Waiting', `waits for ${describe(first.ref)}${where}`),
      isWaiting: true,
    });
    pass.writes.delete(item.key);
  }
  return [...new Set(awaited)];
}

/** Lets the KfDef's other applications go first, for as long as they keep writing. One that is stuck holds nothing up. */
async function lull(observed: Observed, signal: AbortSignal): Promise<void> {
  const deadline = performance.now() + longestYieldMs;
  while (performance.now() < Math.min(deadline, observed.lastWriteAt + lullMs))
    await delay(localPollMs, undefined, { signal });
}

/** Whether another application's object has been written. Any worker may have done it. */
async function isInPlace({ context, record }: Pass, item: Item): Promise<boolean> {
  const { resource } = item;
  if (!resource) return true;
  const observed = context.services.observations.of(context.holder);
  if (observed.objects.get(item.key)?.want === item.digest) return true;
  // The step that is at work on it here will say when it has been created.
  if (observed.isBusy(item.key) && !record.objects[item.key]?.uid && !observed.objects.has(item.key)) return false;
  const live: KubeObject | undefined = await glanceAt(context, { ...item, resource }).then(
    (sighting) => sighting.live,
    (error: unknown) => {
      rethrowIfFatal(error, context.signal);
      return undefined;
    },
  );
  if (!live || live.metadata.deletionTimestamp) return false;
  if (heldBy(live.metadata) || isCreatedOnce(item.manifest.metadata, live.metadata)) return true;
  const isOnlyDrifted =
    record.objects[item.key]?.seen?.want === item.digest && context.policy.driftDetection.mode === 'warn';
  return isOnlyDrifted || markOn(live.metadata, context.markKey)?.digest === item.digest;
}
