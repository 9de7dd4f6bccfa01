import type { ApplicationObjects, ObjectHealth } from '../../kfdef/preview.ts';
import { Pass } from '../sync/pass.ts';
import { type Context, inParallel } from '../context.ts';
import { withPodCause } from '../objects/health/assess.ts';
import { bundleLost } from '../store/bundles.ts';
import type { Item } from '../objects/wanted.ts';
import { readInstalled, wantedOf } from './installed.ts';
import { driftText } from '../plan/writes.ts';

export interface ObjectsInput {
  type: 'objects';
  application: string;
}

/** Where each object of an installed application stands now. */
export async function listObjects(context: Context, { application }: ObjectsInput): Promise<ApplicationObjects> {
  const { record, bundles, lost, sensitive } = await readInstalled(context);
  if (lost.has(application)) throw bundleLost();
  const wanted = await wantedOf(context, bundles);
  const items = (wanted.byApplication.get(application) ?? []).toSorted((a, b) => (a.key < b.key ? -1 : 1));
  const pass = new Pass(context, record, wanted);
  await pass.inspect(items);
  const objects = await inParallel(items, async (item) =>
    sensitive.inRow({ ...item.ref, ...(await healthOf(pass, item)) }, application),
  );
  return { ...context.id, application, objects };
}

async function healthOf(pass: Pass, item: Item): Promise<Pick<ObjectHealth, 'state' | 'message'>> {
  const { problem, unhealthy, held, drifted } = pass.results.get(item.key) ?? {};
  const write = pass.writes.get(item.key);
  const drift = drifted ?? write?.drift;
  if (drift || pass.writes.has(item.key)) {
    const message = drift ? driftText(drift) : 'it is not applied yet';
    return { state: pass.found.has(item.key) ? 'Differs' : 'Missing', message };
  }
  if (problem) return { state: 'Blocked', message: problem.message };
  const hold = held && `it is held by ${held}`;
  if (!unhealthy) return hold ? { state: 'Held', message: hold } : { state: 'Healthy' };
  const { message } = await withPodCause(pass.context.actor, item, unhealthy);
  return { state: 'Unhealthy', message: hold ? `${message}; ${hold}` : message };
}
