import { failed, type Problem, ProblemError } from '../../kfdef/problem.ts';
import type { Spec } from '../../kfdef/schema.ts';
import type { PlanStatus, RevisionStatus, SourceStatus } from '../../kfdef/status.ts';
import type { KubeObject } from '../../kube/object.ts';
import { ensureOwnNamespace } from './own-namespace.ts';
import { hideSecrets } from './report.ts';
import type { Context } from '../context.ts';
import { digestOf } from '../objects/digest.ts';
import { notesOf } from './forget.ts';
import { bundleLost } from '../store/bundles.ts';
import { outdated } from './fence.ts';
import {
  bundlesOf,
  currentRevision,
  isOlder,
  type KfDefRecord,
  referencedBundles,
  type Stamp,
  type WantedApplication,
} from '../store/record.ts';
import { newEpoch, recordLost } from '../store/records.ts';
import type { Wanted } from '../objects/wanted.ts';
import { changesNothing, planRevision, type Proposal, type RevisionPlan } from '../plan/revision.ts';
import { destructionIn, downgradesIn, type Powers } from '../plan/risks.ts';
import { type RecordView, viewOf } from '../store/view.ts';

export type Goal =
  /** An application without a bundle has not rendered, and its last one stands in. */
  | { type: 'rendered'; applications: WantedApplication[]; sources: SourceStatus[] }
  | { type: 'revision'; revision: number };

export interface CommitInput extends Pick<Spec, 'allowEmpty' | 'rollOnConfigChange'> {
  stamp: Stamp;
  goal: Goal;
  cause: string;
  /** Which changes wait for a person. */
  gate: Spec['approval'] | 'downgrades';
  /** Tells this request's plan from an equal one of an earlier request. */
  nonce: string;
  approved?: string;
  /** The settings of the last commit. Turning one on can destroy objects with no new revision. */
  before?: Powers;
  /** How the workflow saw the current revision end. */
  leaving?: Pick<RevisionStatus, 'revision' | 'outcome'>;
  /** No bundle is in the making, so any that is not named is left over. */
  collect: boolean;
}

export interface Committed {
  type: 'committed';
  view: RecordView;
  /** Applications whose new bundle was not taken. */
  refused: [application: string, problem: Problem][];
}

export type CommitResult = Committed | { type: 'held'; plan: PlanStatus };

/** Writes into the record what is wanted from now on. It is the one place where that changes. */
export async function commit(context: Context, input: CommitInput): Promise<CommitResult> {
  const { services, parts, id } = context;
  const before = await services.records.read(context.holder);
  if (!before || before.deleting) throw recordLost();
  requireCurrent(input.stamp, before);
  const listed = await parts.list({ mayLag: true });
  const { applications, sources, whole, refused } = await choose(context, input, before, listed);
  const wanted = await services.wanted.get(context, applications);
  if (whole && wanted.items.size === 0 && !input.allowEmpty && before.applications.some(({ objects }) => objects > 0)) {
    throw new ProblemError(failed('Empty', 'the KfDef is left with no objects: set spec.allowEmpty to prune them all'));
  }

  const { cause, leaving, rollOnConfigChange, stamp } = input;
  const ended = leaving?.revision === currentRevision(before) && leaving.outcome !== 'Pending';
  const outcome = ended ? leaving.outcome : 'Superseded';
  const time = new Date().toISOString();
  const proposal: Proposal = {
    applications,
    items: wanted.items,
    whole,
    rollOnConfigChange,
    time,
    cause,
    sources,
    outcome,
  };
  const held = await gate(context, input, before, planRevision(before, proposal), wanted);

  const record = held
    ? before
    : await services.records.update(id, (latest) => {
        if (latest.epoch !== before.epoch) throw outdated();
        const plan = planRevision(latest, proposal);
        const isIdle = stamp.startedAt === latest.stamp.startedAt && changesNothing(latest, plan);
        return isIdle ? latest : { ...plan.record, stamp, epoch: newEpoch() };
      });
  if (input.collect)
    await services.bundles.collect(parts, listed, [...referencedBundles(record), ...bundlesOf(applications)]);
  if (held) return { type: 'held', plan: held };
  await ensureOwnNamespace(context, wanted);
  return { type: 'committed', view: viewOf(record), refused };
}

function requireCurrent(stamp: Stamp, record: KfDefRecord): void {
  if (!isOlder(stamp, record.stamp)) return;
  if (stamp.startedAt === record.stamp.startedAt) throw outdated();
  const message = 'a newer workflow has taken over this KfDef in the cluster; is the cluster served under two names?';
  throw new ProblemError(failed('TakenOver', message));
}

interface Choice extends Pick<Proposal, 'applications' | 'sources' | 'whole'>, Pick<Committed, 'refused'> {}

async function choose(
  { services, parts }: Context,
  { goal, allowEmpty }: CommitInput,
  record: KfDefRecord,
  listed: KubeObject[],
): Promise<Choice> {
  const exist = (applications: WantedApplication[]): Promise<boolean> =>
    services.bundles.exist(parts, bundlesOf(applications), listed);
  if (goal.type === 'revision') {
    const revision = record.revisions.find(({ status }) => status.revision === goal.revision);
    if (!revision || !(await exist(revision.applications))) {
      throw new ProblemError(
        failed('RevisionLost', `revision ${goal.revision} is no longer stored in the cluster: apply a KfDef`),
      );
    }
    return { applications: revision.applications, sources: revision.status.sources, whole: true, refused: [] };
  }
  if (!(await exist(goal.applications))) throw bundleLost();
  const previous = new Map(record.applications.map((application) => [application.name, application]));
  const choice: Choice = { applications: [], sources: goal.sources, whole: true, refused: [] };
  for (const application of goal.applications) {
    const last = previous.get(application.name);
    const isEmptied = application.bundle && application.objects === 0 && (last?.objects ?? 0) > 0 && !allowEmpty;
    if (isEmptied) {
      const message = `it had ${last?.objects} objects and now renders none: set spec.allowEmpty, or remove the application`;
      choice.refused.push([application.name, failed('Empty', message)]);
    }
    const standIn = last && (!application.bundle || isEmptied) && (await exist([last])) ? last : undefined;
    choice.applications.push({ ...application, ...(standIn && { bundle: standIn.bundle, objects: standIn.objects }) });
    if (!application.bundle || isEmptied) choice.whole = false;
  }
  return choice;
}

const whyHeld = {
  always: 'spec.approval is always',
  destructive: 'it would prune or recreate objects, and spec.approval is destructive',
  downgrades: 'the automatic rollback would change the image of a workload that mounts a claim',
};

/** The plan that a person must approve first, if any. */
async function gate(
  context: Context,
  input: CommitInput,
  record: KfDefRecord,
  plan: RevisionPlan,
  wanted: Wanted,
): Promise<PlanStatus | undefined> {
  const id = digestOf([input.nonce, currentRevision(record), plan.digest]).slice(0, 8);
  if (input.gate === 'never' || input.approved === id) return undefined;
  const risks = await (input.gate === 'downgrades'
    ? downgradesIn(context, record, plan, wanted)
    : destructionIn(context, plan, wanted, input.before));
  if (risks.length === 0 && !(input.gate === 'always' && plan.isNew)) return undefined;
  const shown = notesOf(risks);
  const items = shown.items.map((note) => ({ ...note, message: hideSecrets(note.message, wanted) }));
  return { id, message: whyHeld[input.gate], changes: plan.changes, risks: { ...shown, items } };
}
