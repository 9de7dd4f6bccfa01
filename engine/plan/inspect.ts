import { failed, pending, type Problem } from '../../kfdef/problem.ts';
import { field, type KubeObject } from '../../kube/object.ts';
import type { Context } from '../context.ts';
import { problemOf } from '../objects/failures.ts';
import { assess } from '../objects/health/assess.ts';
import { hasJobCompleted } from '../objects/health/rules.ts';
import { heldBy, isCreatedOnce } from '../objects/ownership/exemptions.ts';
import { changedBy } from '../objects/ownership/managers.ts';
import { byArrival, holderOf, markOn, marksOn } from '../objects/ownership/marks.ts';
import type { Entry } from '../store/record.ts';
import { isJob } from '../objects/kinds.ts';
import { addressOf } from '../objects/wanted.ts';
import { lookAt, type Sighting } from './read-live.ts';
import { fingerprintOf, isKnownByMetadata, type Observation } from '../store/observations.ts';
import { bodyOf, markFor, type Subject } from './subject.ts';

/** Where an object stands, once nothing more is to be written to it in this step. */
export interface Standing {
  /** Why it is not in the cluster as wanted. */
  problem?: Problem;
  /** Why it is not healthy. */
  unhealthy?: Problem;
  /** The annotation that stops our writes. */
  held?: string;
  /** What the record should now say. */
  facts?: Partial<Entry>;
}

/** Someone undid what had been applied. */
export interface Drift {
  how: 'deleted' | 'changed';
  by?: string;
}

export type Write =
  | { type: 'create'; drift?: Drift }
  | { type: 'update'; live: KubeObject; readAt: number; drift?: Drift }
  /** Another KfDef or the object's users have the say over its content. */
  | { type: 'mark'; live: KubeObject; readAt: number; drift?: undefined };

export type Finding = ({ type: 'settled' } & Standing) | Write;

/** Compares an object with what is wanted, and reads as little as it can to do so. It writes nothing. */
export async function inspect(context: Context, subject: Subject, sighting: Sighting): Promise<Finding> {
  const { live, readAt } = sighting;
  const { entry, manifest, want } = subject;
  const rival = await absentRival(context, subject, live);
  if (rival) return { type: 'settled', problem: disagreement(rival) };
  if (!live) return missing(subject);
  if (live.metadata.deletionTimestamp) return { type: 'settled', problem: terminating(live) };
  const held = heldBy(live.metadata);
  if (held) return { ...(await settle(context, subject, sighting, '')), held } as Finding;

  const marks = marksOn(live.metadata);
  const present = marks.find(({ key }) => key === context.markKey);
  const earlier = marks.find((mark) => mark !== present && byArrival(mark, markFor(context, subject, live)) < 0);
  if (earlier) {
    if (present?.digest !== subject.digest) return { type: 'mark', live, readAt };
    const found = await settle(context, subject, sighting, '');
    if (found.type !== 'settled' || earlier.digest === subject.digest) return found;
    const holder = holderOf(earlier.key);
    return { type: 'settled', problem: disagreement(holder), facts: { ...found.facts, rival: holder } };
  }
  if (isCreatedOnce(manifest.metadata, live.metadata)) {
    return present ? settle(context, subject, sighting, '') : { type: 'mark', live, readAt };
  }

  const seen = lastSeen(context, subject, live);
  if (seen && seen.resourceVersion === live.metadata.resourceVersion) return settle(context, subject, sighting, want);
  const canTell = sighting.hasBody || isKnownByMetadata(live);
  if (canTell && seen?.fingerprint === fingerprintOf(live)) return settle(context, subject, sighting, want);
  if (!sighting.hasBody) return inspect(context, subject, await lookAt(context, subject, true));

  const wasRight = entry.seen?.want === want;
  if (!wasRight && present?.digest !== subject.digest) return { type: 'update', live, readAt };
  const applied = await dryRun(context, subject, live);
  if (applied && fingerprintOf(applied) === fingerprintOf(live)) return settle(context, subject, sighting, want);
  const drift: Drift | undefined = wasRight ? { how: 'changed', by: applied && changedBy(live, applied) } : undefined;
  return { type: 'update', live, readAt, drift };
}

/** Undefined if the change is to an immutable field. */
export function dryRun(context: Context, subject: Subject, live: KubeObject): Promise<KubeObject | undefined> {
  const options = {
    fieldManager: context.fieldManager,
    force: true,
    dryRun: true,
    metadataOnly: isKnownByMetadata(live),
  };
  return context.actor.apply(addressOf(subject), bodyOf(context, subject, live), options).catch((error: unknown) => {
    if (problemOf(error).reason === 'Immutable') return undefined;
    throw error;
  });
}

function missing({ entry, digest, manifest, want }: Subject): Finding {
  // A Job with a TTL can end and vanish between two looks, and running one twice is the greater harm.
  if (entry.job?.digest === digest && field(manifest, 'spec.ttlSecondsAfterFinished') !== undefined) {
    return { type: 'settled', facts: { job: { digest, outcome: 'complete' } } };
  }
  return { type: 'create', drift: entry.seen?.want === want ? { how: 'deleted' } : undefined };
}

/** The last state that was found to be right, by this worker or, through the record, by any. */
function lastSeen(context: Context, { key, entry, want }: Subject, live: KubeObject): Partial<Observation> | undefined {
  const candidates = [
    context.services.observations.of(context.holder).objects.get(key),
    { ...entry.seen, uid: entry.uid },
  ];
  return candidates.find((seen) => seen?.want === want && seen.uid === live.metadata.uid);
}

/**
 * Takes the health of an object that needs no write, and remembers what was seen.
 * @param want empty if its content is not ours to judge
 */
export async function settle(context: Context, subject: Subject, sighting: Sighting, want: string): Promise<Finding> {
  const { services, holder } = context;
  const { key, ref, digest, resource } = subject;
  const { live, hasBody } = sighting;
  if (!live) return inspect(context, subject, sighting);
  const { uid = '', resourceVersion = '' } = live.metadata;
  const observed = services.observations.of(holder).objects;
  const same = [observed.get(key), lastSeen(context, subject, live)].find(
    (seen) => seen?.resourceVersion === resourceVersion,
  );
  const fingerprint = hasBody || isKnownByMetadata(live) ? fingerprintOf(live) : same?.fingerprint;
  let health = services.health.covers(ref) ? same?.health : null;
  if (hasBody) health = await assess(services, live);
  // Only the body tells a Job that has ended from one that is suspended.
  if (!fingerprint || health === undefined || (isJob(ref) && !health && !hasBody)) {
    return inspect(context, subject, await lookAt(context, subject, true));
  }
  observed.set(key, { uid, resourceVersion, fingerprint, want, health });

  const mark = markOn(live.metadata, context.markKey);
  const outcome = health?.reason === 'JobFailed' ? 'failed' : hasJobCompleted(live) ? 'complete' : 'started';
  const facts: Partial<Entry> = {
    ...(mark && { uid, plural: resource.plural, rank: mark.rank || undefined, rival: undefined }),
    ...(want && { seen: { want, resourceVersion, fingerprint } }),
    ...(mark && isJob(ref) && { job: { digest, outcome } }),
  };
  return { type: 'settled', unhealthy: health ?? undefined, facts };
}

/** The KfDef that we lost a disagreement to, if it still wants an object that has lost its mark or is gone. */
async function absentRival(
  context: Context,
  { entry, key, digest }: Subject,
  live: KubeObject | undefined,
): Promise<string | undefined> {
  if (!entry.rival || (live && marksOn(live.metadata).some((mark) => holderOf(mark.key) === entry.rival)))
    return undefined;
  const record = await context.services.records.read(entry.rival);
  const theirs = record?.deleting ? undefined : record?.objects[key];
  // One that let go and came back is behind us now.
  const isAhead = theirs?.uid !== undefined && (theirs.rank ?? 0) <= (entry.rank ?? 0);
  return isAhead && theirs.dropped === undefined && theirs.digest !== digest ? entry.rival : undefined;
}

function disagreement(holder: string): Problem {
  return failed(
    'SharedConflict',
    `KfDef ${holder} had it first and renders it differently: make them agree, or drop it from one`,
  );
}

export function terminating({ metadata }: KubeObject): Problem {
  const finalizers = metadata.finalizers?.join(', ');
  return pending(
    'Terminating',
    `it is being deleted${finalizers ? `, and waits for the finalizer ${finalizers}` : ''}`,
  );
}
