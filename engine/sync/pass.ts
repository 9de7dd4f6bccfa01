import { setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { failed, pending, type Problem } from '../../kfdef/problem.ts';
import { kindKey, type KubeObject } from '../../kube/object.ts';
import { type Context, inParallel } from '../context.ts';
import { problemOf, rethrowIfFatal } from '../objects/failures.ts';
import type { FirstWrite } from './undo.ts';
import { Fence } from './fence.ts';
import { type Entry, intentFor, type KfDefRecord } from '../store/record.ts';
import { isJob } from '../objects/kinds.ts';
import { hasMark } from '../objects/ownership/marks.ts';
import { notServed } from '../objects/removed-apis.ts';
import type { Item, Wanted } from '../objects/wanted.ts';
import { type Drift, type Finding, inspect, type Standing, type Write } from '../plan/inspect.ts';
import { glanceAt, listMarked, lookAt, type Sighting } from '../plan/read-live.ts';
import { fingerprintOf, type Observed } from '../store/observations.ts';
import { ensureOwnNamespace } from './own-namespace.ts';
import { type Subject, wantOf } from '../plan/subject.ts';
import { nextRepair } from '../plan/field-conflicts.ts';
import { isUnclaimed, write } from './write.ts';

/** How one object came out of a step. */
export interface Result extends Standing {
  /** The problem is only that something else must come first. */
  isWaiting?: boolean;
  /** Reported, and not repaired. */
  drifted?: Drift;
  repaired?: Drift;
  adopted?: boolean;
  written?: Write['type'];
}

const jobFailed = failed('JobFailed', 'it failed, and is run again only when its manifest changes');
const changedAgain = pending('Conflict', 'it was changed again as soon as it was written');
const triesPerObject = 6;

/** One step's work on some of a KfDef's objects: finding out where each stands, and writing those that need it. */
export class Pass {
  readonly results = new Map<string, Result>();
  /** What is left to write. Undefined stands for an object that could not be looked at until its CRD is there. */
  readonly writes = new Map<string, Write | undefined>();
  /** The metadata of the objects that were found. */
  readonly found = new Map<string, KubeObject>();
  /** Every one that was sent, answered or not. */
  readonly firstWrites = new Map<string, FirstWrite>();
  private readonly observed: Observed;
  private readonly fence: Fence;

  /** @param attempt changes when the workflow wants permanent failures tried again */
  constructor(
    readonly context: Context,
    readonly record: KfDefRecord,
    readonly wanted: Wanted,
    private readonly attempt = '',
  ) {
    this.observed = context.services.observations.of(context.holder);
    this.observed.reader = { account: context.account };
    this.fence = new Fence(context, record.epoch);
  }

  /** @param isSuspect false for an object that need not be read again if this worker last saw it right and healthy */
  async inspect(items: Item[], isSuspect: (key: string) => boolean = () => true): Promise<void> {
    const subjects = items
      .flatMap((item) => this.subjectOf(item) ?? [])
      .filter((subject) => {
        const known = this.withoutLooking(subject, isSuspect(subject.key));
        if (known) this.results.set(subject.key, known);
        return !known;
      });
    const applied = subjects.filter(({ entry }) => entry.uid);
    const listed = await listMarked(this.context, applied, [...this.wanted.items.keys()], { mayLag: true });
    await inParallel(subjects, async (subject) => {
      try {
        this.take(
          subject,
          await this.find(
            subject,
            listed.get(subject.key) ?? (await (subject.entry.uid ? glanceAt : lookAt)(this.context, subject)),
          ),
        );
      } catch (error) {
        const problem = this.problemWith(subject, error);
        if (problem.reason === 'UnknownKind' && this.isDefinedHere(subject)) this.writes.set(subject.key, undefined);
        else this.results.set(subject.key, { problem });
      }
    });
  }

  /** Writes an object that needs it. If the object changes meanwhile, it is looked at again. */
  async write(item: Item, { createOnly = false } = {}): Promise<void> {
    const subject = this.subjectOf(item);
    let finding: Finding | undefined = this.writes.get(item.key);
    this.writes.delete(item.key);
    for (let tries = 1; subject; tries++, finding = undefined) {
      try {
        finding ??= await this.find(subject, await lookAt(this.context, subject));
        if (finding.type === 'settled' || this.isOnlyReported(finding)) return this.take(subject, finding);
        if (createOnly && finding.type !== 'create') return;
        const result = await this.tryWrite(subject, finding);
        if (result) return void this.results.set(item.key, result);
      } catch (error) {
        const problem = this.problemWith(subject, error);
        if (tries < triesPerObject && (await this.mayPassSoon(subject, problem, tries))) continue;
        if (problem.type === 'failed' && finding && finding.type !== 'settled') {
          this.observed.refusals.set(item.key, {
            attempt: this.attemptAt(subject, finding),
            problem,
            time: Date.now(),
          });
        }
        return void this.results.set(item.key, { problem });
      }
    }
  }

  /** Puts what was learned in the record, if that is more than a newer version of an unchanged object. */
  async recordFacts(): Promise<void> {
    const isNews = (entry: Entry | undefined, { seen, ...facts }: Partial<Entry> = {}): boolean =>
      (seen !== undefined && seen.want !== entry?.seen?.want) ||
      Object.entries(facts).some(([name, value]) => !isDeepStrictEqual(value, entry?.[name as keyof Entry]));
    if (![...this.results].some(([key, { facts }]) => isNews(this.record.objects[key], facts))) return;
    await this.context.services.records.update(this.context.id, (record) => {
      if (record.deleting) return record;
      const objects = { ...record.objects };
      for (const [key, { facts }] of this.results) {
        const entry = objects[key];
        if (facts && entry && entry.digest === this.wanted.items.get(key)?.digest)
          objects[key] = { ...entry, ...facts };
      }
      return { ...record, objects };
    });
  }

  subjectOf(item: Item): Subject | undefined {
    const { resource, key } = item;
    if (!resource) return void this.results.set(key, { problem: notServed(item.manifest) });
    const entry = this.record.objects[key] ?? intentFor(item);
    return { ...item, resource, entry, want: wantOf(this.context, item, entry) };
  }

  private withoutLooking({ key, ref, entry, digest, want }: Subject, isSuspect: boolean): Result | undefined {
    if (entry.job?.digest === digest && entry.job.outcome !== 'started') {
      return entry.job.outcome === 'failed' ? { unhealthy: this.observed.objects.get(key)?.health ?? jobFailed } : {};
    }
    const seen = this.observed.objects.get(key);
    const isRecorded = seen?.uid === entry.uid && entry.seen?.want === want;
    return !isSuspect && !isJob(ref) && isRecorded && seen?.want === want && seen.health === null ? {} : undefined;
  }

  private find(subject: Subject, sighting: Sighting): Promise<Finding> {
    if (sighting.live) this.found.set(subject.key, sighting.live);
    else this.observed.objects.delete(subject.key);
    return inspect(this.context, subject, sighting);
  }

  private take({ key }: Subject, finding: Finding): void {
    if (finding.type === 'settled') return void this.results.set(key, finding);
    if (!this.isOnlyReported(finding)) return void this.writes.set(key, finding);
    const problem = failed('Drifted', 'it was deleted, and spec.driftDetection.mode is warn');
    const unhealthy = finding.type === 'create' ? undefined : this.context.services.health.check(finding.live);
    this.results.set(key, { drifted: finding.drift, ...(finding.type === 'create' ? { problem } : { unhealthy }) });
  }

  private isOnlyReported({ drift }: Write): boolean {
    return drift !== undefined && this.context.policy.driftDetection.mode === 'warn';
  }

  /** Undefined if the object has to be looked at again. */
  private async tryWrite(subject: Subject, what: Write): Promise<Result | undefined> {
    const { key, entry, want } = subject;
    const refusal = this.observed.refusals.get(key);
    if (refusal?.attempt === this.attemptAt(subject, what)) {
      const { problem, time } = refusal;
      if (Date.now() < time + (problem.retryAfterMs ?? Infinity)) return { problem };
    }
    const repairs = what.drift && nextRepair(entry.repairs, what.drift, Date.now());
    if (repairs && 'reason' in repairs) return { problem: repairs };

    if (what.type === 'create') this.firstWrites.set(key, { ...subject, isCreate: true });
    else if (!hasMark(what.live.metadata, this.context.markKey) && !this.firstWrites.has(key))
      this.firstWrites.set(key, { ...subject, isCreate: false });
    const reply = await write(this.context, this.fence, subject, what);
    if (!reply?.live) return undefined;
    this.observed.refusals.delete(key);
    if (what.type !== 'mark') {
      const { uid = '', resourceVersion = '' } = reply.live.metadata;
      const fingerprint = fingerprintOf(reply.live);
      // A new CRD has no status yet, so its metadata is enough to tell that it is not established.
      const health =
        what.type === 'create' && !reply.hasBody ? this.context.services.health.check(reply.live) : undefined;
      this.observed.objects.set(key, { uid, resourceVersion, fingerprint, want, health });
    }
    const after = await inspect(this.context, subject, reply);
    // Someone changed it again already. That is for the next step, which counts it as a repair of its own.
    const standing: Standing = after.type === 'settled' ? after : { problem: changedAgain };
    return {
      ...standing,
      facts: { ...standing.facts, ...(repairs && { repairs }) },
      repaired: what.drift,
      written: what.type,
      adopted: what.type !== 'create' && isUnclaimed(subject, what.live),
    };
  }

  private attemptAt({ want }: Subject, what: Write): string {
    const { force, serviceAccountName } = this.context.policy;
    const state = what.type === 'create' ? '' : fingerprintOf(what.live);
    return [this.attempt, want, force, serviceAccountName, state].join();
  }

  private async mayPassSoon(subject: Subject, { reason }: Problem, tries: number): Promise<boolean> {
    if (reason === 'Conflict') return true;
    if (reason === 'NamespaceMissing' && tries === 1 && subject.ref.namespace === this.context.id.namespace) {
      await this.fence.pass();
      await ensureOwnNamespace(this.context, this.wanted);
      return true;
    }
    // The server takes a moment to serve a CRD that it has accepted, or to use its new schema.
    if (!['UnknownKind', 'Invalid'].includes(reason) || !this.isDefinedHere(subject)) return false;
    await delay(100 * tries, undefined, { signal: this.context.signal });
    return true;
  }

  private isDefinedHere({ ref }: Item): boolean {
    return this.wanted.definitions.has(kindKey(ref));
  }

  private problemWith(subject: Subject, error: unknown): Problem {
    rethrowIfFatal(error, this.context.signal);
    const problem = problemOf(error);
    if (problem.reason !== 'UnknownKind') return problem;
    this.context.services.discovery.forget(subject.manifest.apiVersion);
    if (!this.isDefinedHere(subject)) this.context.services.wanted.forget(this.context.holder);
    return notServed(subject.manifest);
  }
}
