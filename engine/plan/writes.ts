import type { Action } from '../../kfdef/preview.ts';
import type { Problem } from '../../kfdef/problem.ts';
import { kindKey, type KubeObject, type ObjectRef } from '../../kube/object.ts';
import type { Drift } from './inspect.ts';
import { lookAt } from './read-live.ts';
import type { Comparison, Result } from './comparison.ts';
import { bodyOf, isUnclaimed, type Subject } from './subject.ts';
import { whyNotRecreate } from './recreate.ts';
import { problemOf } from '../objects/failures.ts';
import { inheritedFields } from '../objects/ownership/take-over.ts';
import { addressOf, type Item, namespaceKey } from '../objects/wanted.ts';
import { dropInherited, limitedTo } from './shapes.ts';

/** What would become of one object. Nothing in it is masked yet. */
export interface Fate {
  action: Action;
  message?: string;
  before?: KubeObject;
  after?: KubeObject;
  /** For an error that leaves open what a real write or prune would do. */
  doubt?: Problem['reason'];
}

/** How admission names the service account, priority class or role that it looked up in vain. */
const prerequisite =
  /(?:looking up service account [^/\s]+\/|PriorityClass with name |roles\.rbac\S* ")([^\s"]*[^\s":])/;

/** Tries by dry run the writes that a pass has found due. */
export class Rehearsal {
  /** @param installed the manifests of the current revision, by key */
  constructor(
    private readonly comparison: Comparison,
    private readonly installed: ReadonlyMap<string, Item>,
  ) {}

  /** Undefined for an object that is as wanted. */
  async fateOf(item: Item): Promise<Fate | undefined> {
    const subject = this.comparison.subjectOf(item);
    try {
      const result = this.comparison.results.get(item.key);
      return subject && !result ? await this.write(subject) : unwritten(result ?? {});
    } catch (error) {
      this.comparison.context.signal.throwIfAborted();
      const problem = problemOf(error);
      return { ...errorFate(problem), doubt: problem.reason };
    }
  }

  private async write(subject: Subject): Promise<Fate> {
    const write = this.comparison.writes.get(subject.key);
    if (!write) return this.aheadOfDefinition(subject);
    if (write.type === 'mark') {
      return {
        action: 'change',
        message: "only kfkeep's label is set: another KfDef, or its users, decide its content",
      };
    }
    const { drift } = write;
    const fate = await (write.type === 'create' ? this.create(subject) : this.update(subject, write.live));
    const cause = drift && driftText(drift);
    const adoption = write.type === 'update' && isUnclaimed(subject, write.live) && 'it exists, and would be adopted';
    return { ...fate, message: [cause, adoption, fate.message].filter(Boolean).join('; ') || undefined };
  }

  /** The manifest is shown, and not the reply, in which the server has made up addresses and names. */
  private async create(subject: Subject): Promise<Fate> {
    const after = bodyOf(this.comparison.context, subject, undefined);
    try {
      await this.dryRun(subject, after, true);
      return { action: 'create', after };
    } catch (error) {
      return { action: 'create', after, message: this.excuse(subject, error) };
    }
  }

  private async update(subject: Subject, live: KubeObject): Promise<Fate> {
    const { context } = this.comparison;
    const body = bodyOf(context, subject, live);
    try {
      const after = await this.dryRun(subject, body, false);
      const inherited = inheritedFields(live, context.fieldManager, isUnclaimed(subject, live));
      if (inherited) dropInherited(after, inherited, context.fieldManager);
      return { action: 'change', before: live, after };
    } catch (error) {
      const sides = this.withoutDefaults(subject, live, body);
      const { reason, message } = problemOf(error);
      if (reason !== 'Immutable') return { action: 'change', ...sides, message: this.excuse(subject, error) };
      const obstacle = await whyNotRecreate(context, subject, live);
      return {
        ...sides,
        ...(obstacle ? { action: 'error', message: `${message}: ${obstacle}` } : { action: 'recreate', message }),
      };
    }
  }

  /** The cluster does not serve its version yet, and may have it under another. */
  private async aheadOfDefinition(subject: Subject): Promise<Fate> {
    const { context } = this.comparison;
    const resource = await context.services.discovery.findIfUp(subject.manifest.apiVersion, subject.ref.kind);
    const live = resource && (await lookAt(context, { ...subject, resource }, true)).live;
    const after = bodyOf(context, subject, live);
    const message = 'not checked by the server: its CRD comes first';
    return live
      ? { action: 'change', ...this.withoutDefaults(subject, live, after), message }
      : { action: 'create', after, message };
  }

  private withoutDefaults({ key }: Subject, live: KubeObject, after: KubeObject): Pick<Fate, 'before' | 'after'> {
    const manifests = [after, this.installed.get(key)?.manifest].filter(Boolean);
    return { before: limitedTo(live, manifests) as KubeObject, after };
  }

  private dryRun(subject: Subject, body: KubeObject, metadataOnly: boolean): Promise<KubeObject> {
    const { actor, fieldManager } = this.comparison.context;
    return actor.apply(addressOf(subject), body, { fieldManager, force: true, dryRun: true, metadataOnly });
  }

  /** Says why a refusal is only for lack of something that the same apply brings, or throws it again. */
  private excuse({ ref }: Subject, error: unknown): string {
    const first = this.awaitedBy(ref, problemOf(error));
    if (!first) throw error;
    return `not checked by the server: ${first} comes first`;
  }

  private awaitedBy(ref: ObjectRef, { reason, message }: Problem): string | undefined {
    const { wanted, context, writes } = this.comparison;
    const bringsNamespace = ref.namespace === context.id.namespace || writes.has(namespaceKey(ref.namespace));
    if (reason === 'NamespaceMissing') return bringsNamespace ? 'its namespace' : undefined;
    const definition = wanted.definitions.get(kindKey(ref));
    if (['UnknownKind', 'Invalid'].includes(reason) && definition && writes.has(definition.key)) return 'its CRD';
    const [, name] = prerequisite.exec(message) ?? [];
    return name && [...writes.keys()].some((key) => key.endsWith(`/${name}`)) ? `"${name}"` : undefined;
  }
}

function unwritten({ held, drifted, problem }: Result): Fate | undefined {
  if (held) return { action: 'skip', message: `it is held by ${held}` };
  if (drifted) return { action: 'skip', message: `${driftText(drifted)}, and spec.driftDetection.mode is warn` };
  return problem && { ...errorFate(problem), doubt: problem.type === 'pending' ? problem.reason : undefined };
}

export function driftText({ how, by }: Drift): string {
  return `it was ${how} in the cluster${by ? ` by ${by}` : ''}`;
}

export function errorFate({ reason, message }: Problem): Fate {
  return { action: 'error', message: `${reason}: ${message}` };
}
