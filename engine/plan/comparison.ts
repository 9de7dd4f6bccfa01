import { failed, type Problem } from '../../kfdef/problem.ts';
import { kindKey, type KubeObject } from '../../kube/object.ts';
import type { Context } from '../context.ts';
import { problemOf, rethrowIfFatal } from '../objects/failures.ts';
import { isJob } from '../objects/kinds.ts';
import { inParallel } from '../objects/parallel.ts';
import { notServed } from '../objects/removed-apis.ts';
import type { Item, Wanted } from '../objects/wanted.ts';
import type { Observed } from '../store/observations.ts';
import { intentFor, type KfDefRecord } from '../store/record.ts';
import { type Drift, type Finding, inspect, type Standing, type Write } from './inspect.ts';
import { glanceAt, listMarked, lookAt, type Sighting } from './read-live.ts';
import { type Subject, wantOf } from './subject.ts';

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

/** Wanted objects against live ones: where each stands, and which need a write. A preview and an apply share it. */
export class Comparison {
  readonly results = new Map<string, Result>();
  /** What is left to write. Undefined stands for an object that could not be looked at until its CRD is there. */
  readonly writes = new Map<string, Write | undefined>();
  /** The metadata of the objects that were found. */
  readonly found = new Map<string, KubeObject>();
  protected readonly observed: Observed;

  constructor(
    readonly context: Context,
    readonly record: KfDefRecord,
    readonly wanted: Wanted,
  ) {
    this.observed = context.services.observations.of(context.holder);
    this.observed.reader = { account: context.account };
  }

  /** @param mayHaveChanged false for an object that need not be read again if this worker last saw it right and healthy */
  async inspect(items: Item[], mayHaveChanged: (key: string) => boolean = () => true): Promise<void> {
    const subjects = items
      .flatMap((item) => this.subjectOf(item) ?? [])
      .filter((subject) => {
        const known = this.withoutLooking(subject, mayHaveChanged(subject.key));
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

  subjectOf(item: Item): Subject | undefined {
    const { resource, key } = item;
    if (!resource) return void this.results.set(key, { problem: notServed(item.manifest) });
    const entry = this.record.objects[key] ?? intentFor(item);
    return { ...item, resource, entry, want: wantOf(this.context, item, entry) };
  }

  private withoutLooking({ key, ref, entry, digest, want }: Subject, mayHaveChanged: boolean): Result | undefined {
    if (entry.job?.digest === digest && entry.job.outcome !== 'started') {
      if (entry.job.isSkipped) return { held: 'a rollback, since this Job had completed before' };
      return entry.job.outcome === 'failed' ? { unhealthy: this.observed.objects.get(key)?.health ?? jobFailed } : {};
    }
    const seen = this.observed.objects.get(key);
    const isRecorded = seen?.uid === entry.uid && entry.seen?.want === want;
    return !mayHaveChanged && !isJob(ref) && isRecorded && seen?.want === want && seen.health === null ? {} : undefined;
  }

  protected find(subject: Subject, sighting: Sighting): Promise<Finding> {
    if (sighting.live) this.found.set(subject.key, sighting.live);
    else this.observed.objects.delete(subject.key);
    return inspect(this.context, subject, sighting);
  }

  protected take({ key }: Subject, finding: Finding): void {
    if (finding.type === 'settled') return void this.results.set(key, finding);
    if (!this.isOnlyReported(finding)) return void this.writes.set(key, finding);
    const problem = failed('Drifted', 'it was deleted, and spec.driftDetection.mode is warn');
    const unhealthy = finding.type === 'create' ? undefined : this.context.services.health.check(finding.live);
    this.results.set(key, { drifted: finding.drift, ...(finding.type === 'create' ? { problem } : { unhealthy }) });
  }

  protected isOnlyReported({ drift }: Write): boolean {
    return drift !== undefined && this.context.policy.driftDetection.mode === 'warn';
  }

  protected isDefinedHere({ ref }: Item): boolean {
    return this.wanted.definitions.has(kindKey(ref));
  }

  protected problemWith(subject: Subject, error: unknown): Problem {
    rethrowIfFatal(error, this.context.signal);
    const problem = problemOf(error);
    if (problem.reason !== 'UnknownKind') return problem;
    this.context.services.discovery.forget(subject.manifest.apiVersion);
    if (!this.isDefinedHere(subject)) this.context.services.wanted.forget(this.context.holder);
    return notServed(subject.manifest);
  }
}
