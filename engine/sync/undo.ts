import { setTimeout as delay } from 'node:timers/promises';
import type { Subject } from '../plan/subject.ts';
import { type Context, contextOf } from '../context.ts';
import { inParallel } from '../objects/parallel.ts';
import { problemOf } from '../objects/failures.ts';
import { isShared } from '../objects/ownership/marks.ts';
import { currentRevision } from '../store/record.ts';
import { Keeper } from '../plan/keep.ts';
import { locate } from '../plan/locate.ts';
import { Removal } from './removal.ts';
import { partition } from '../plan/unwanted.ts';

const tries = 5;

/** A write that puts our mark on an object: a create, an adoption, or joining its other holders. */
export interface FirstWrite extends Subject {
  isCreate: boolean;
}

/**
 * No precondition can stop a first write, since a prune or a teardown that finds no mark changes nothing. So one that was
 * sent after its KfDef had moved on is undone. Nobody else knows of it, which is why this runs even in a cancelled step,
 * and tries again by itself.
 */
export async function undoLateWrites(cancelled: Context, epoch: string, writes: FirstWrite[]): Promise<void> {
  if (writes.length === 0) return;
  const context = contextOf(cancelled.services, cancelled, AbortSignal.timeout(120_000));
  for (let attempt = 1; ; attempt++) {
    try {
      if ((await context.services.records.epochOf(context.id)) === epoch || (await undo(context, writes))) return;
    } catch (error) {
      if (attempt === tries || problemOf(error).type === 'failed') throw error;
    }
    if (attempt === tries) return;
    await delay(250 * 2 ** attempt);
  }
}

/** False if it should be tried again. */
async function undo(context: Context, writes: FirstWrite[]): Promise<boolean> {
  const { services, id, holder } = context;
  const located = await locate(
    context,
    Object.fromEntries(writes.map(({ key, manifest }) => [key, { apiVersion: manifest.apiVersion }])),
  );
  if (located.unseen.size > 0) return false;
  const record = await services.records.read(holder);

  if (record && !record.deleting) {
    // The KfDef lives on: its record is told, and its next pass repairs or prunes by the usual rules.
    const told = await services.records.update(id, (latest) => {
      const news = located.ours.filter(({ key, live }) => latest.objects[key]?.uid !== live.metadata.uid);
      if (latest.deleting || news.length === 0) return latest;
      const objects = { ...latest.objects };
      for (const { key, live, resource } of news) {
        const dropped = {
          apiVersion: resource.apiVersion,
          application: '',
          digest: '',
          revision: 0,
          dropped: currentRevision(latest),
        };
        objects[key] = { ...(objects[key] ?? dropped), uid: live.metadata.uid, plural: resource.plural };
      }
      return { ...latest, objects };
    });
    const isStillWanted = ({ key, digest }: Subject): boolean =>
      told.objects[key]?.digest === digest && told.objects[key].dropped === undefined;
    if (!writes.every(isStillWanted)) services.requestReconcile(id);
    return !told.deleting;
  }

  const removal = new Removal(context, undefined, located);
  // What was there before us stays: the delete may have been told to orphan it.
  const created = new Set(writes.filter(({ isCreate }) => isCreate).map(({ key }) => key));
  const [doomed, staying] = partition(located.ours, (found) => created.has(found.key) && !isShared(context, found));
  await inParallel(staying, (found) => removal.letGo(found));
  const keeper = new Keeper(context, { doomed, staying, deleteData: false });
  await keeper.judgeObjects();
  await removal.deleteAll(keeper, doomed);
  return removal.problems.size === 0;
}
