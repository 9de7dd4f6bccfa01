import type { KfDef } from '../../kfdef/schema.ts';
import type { SourceStatus } from '../../kfdef/status.ts';
import { finish, hurry, stumble, succeed } from './chore.ts';
import { gateOf } from './permissions.ts';
import { takeProblem } from './recovery.ts';
import { hasRenderEnded } from './render-tasks.ts';
import { recommit } from './rollout.ts';
import { type Alarm, type Runner, type Task, task } from './runner.ts';
import { byName, type Installed, isActive, nextStamp, policyOf, type Rollout, scopeOf, type State } from './state.ts';
import { suspect } from './suspects.ts';
import type { Committed, RecordView } from './steps.ts';

export function openTask(state: State): Task {
  return task({
    step: 'open',
    lane: 'record',
    summary: "open the KfDef's record in the cluster",
    chore: state.open,
    isWanted: () => !state.deletion,
    begin: () => [scopeOf(state, 'latest'), { stamp: nextStamp(state) }],
    end: (outcome) => {
      if (outcome.type !== 'done') return stumble(state.open, outcome);
      finish(state.open);
      state.clusterUid = outcome.value.clusterUid;
      adoptView(state, outcome.value.view);
      recommit(state);
    },
  });
}

/** Whether the rollout has all that it waits for. A plan is for approving whole, so under a gate it never goes early. */
export function isReadyToCommit(state: State, runner: Runner): boolean {
  const { rollout } = state;
  if (!rollout?.hasNews) return false;
  if (Date.now() >= (rollout.patientUntil ?? Infinity) && gateOf(state) === 'never') return true;
  return !isRendering(state, runner);
}

function isRendering(state: State, runner: Runner): boolean {
  const { renders = [], repos = [] } = state.rollout ?? {};
  const isRetrying = (chore: Rollout['commit']): boolean =>
    chore.problem !== undefined && chore.due === undefined && runner.isBusy(chore);
  return renders.some((render) => !hasRenderEnded(state, render)) || [...renders, ...repos].some(isRetrying);
}

/** No bundle is being stored, or stored and waiting to be named in the record. */
export function mayCollect(state: State, runner: Runner): boolean {
  const { rollout } = state;
  return (
    rollout?.hasCommitted === true &&
    !rollout.hasNews &&
    !rollout.plan &&
    !runner.isBusy(rollout.commit) &&
    !isRendering(state, runner)
  );
}

export function patienceAlarms(state: State, runner: Runner): Alarm[] {
  const at = state.rollout?.hasNews && isRendering(state, runner) ? state.rollout.patientUntil : undefined;
  return at !== undefined && at > Date.now() ? [{ at, summary: 'wait for the remaining applications to render' }] : [];
}

export function commitTask(state: State, runner: Runner, rollout: Rollout, kfDef: KfDef): Task {
  const { epoch, generation } = state;
  let told: Rollout['renders'] = [];
  return task({
    step: 'commit',
    lane: 'record',
    summary: `record what is wanted: ${rollout.cause}`,
    chore: rollout.commit,
    // Even for a rollout that has been replaced, the answer tells what the record now holds.
    isWanted: () => isActive(state),
    begin: () => {
      told = rollout.renders.filter(({ generated }) => generated);
      return [scopeOf(state, 'latest'), inputFor(state, rollout, kfDef, !isRendering(state, runner))];
    },
    end: (outcome) => {
      if (outcome.type !== 'done') {
        if (state.rollout === rollout) takeProblem(state, rollout.commit, outcome, epoch);
        return;
      }
      succeed(rollout.commit);
      rollout.hasNews = rollout.commit.due !== undefined;
      rollout.plan = outcome.value.type === 'held' ? outcome.value.plan : undefined;
      if (outcome.value.type === 'held' || state.epoch !== epoch) return;
      for (const render of told) render.isCommitted = true;
      Object.assign(state, { policy: policyOf(kfDef), approval: kfDef.spec.approval, observedGeneration: generation });
      takeCommit(state, rollout, outcome.value);
    },
  });
}

function inputFor(state: State, rollout: Rollout, { spec }: KfDef, collect: boolean): object {
  const { cause, approved, toRevision } = rollout;
  const current = state.history.at(-1);
  const isRollback = toRevision !== undefined;
  return {
    stamp: nextStamp(state),
    goal: isRollback ? { type: 'revision', revision: toRevision } : renderedGoal(rollout, spec),
    cause,
    // A rollback by hand is a person's decision already.
    gate: isRollback ? (state.rollback?.automatic ? 'downgrades' : 'never') : gateOf(state),
    nonce: `${state.stamp.startedAt} ${state.generation}`,
    approved,
    before: state.policy && { force: state.policy.force, prune: state.policy.prune },
    leaving: current && { revision: current.revision, outcome: isRollback ? 'RolledBack' : current.outcome },
    allowEmpty: spec.allowEmpty || isRollback,
    rollOnConfigChange: spec.rollOnConfigChange,
    collect,
  };
}

function renderedGoal(rollout: Rollout, spec: KfDef['spec']): object {
  const dependencies = new Map<string, string[]>();
  for (const { name, dependsOn } of spec.applications)
    dependencies.set(name, [...(dependencies.get(name) ?? []), ...dependsOn]);
  const applications = rollout.renders.map(({ name, generated }) => ({
    name,
    dependsOn: dependencies.get(name) ?? [],
    bundle: generated?.bundle,
    objects: generated?.objects ?? 0,
  }));
  return { type: 'rendered', applications, sources: sourcesOf(rollout) };
}

export function sourcesOf({ repos }: Rollout): SourceStatus[] {
  return repos.flatMap(({ name, pin }) => (pin ? [{ name, digest: pin.digest, commit: pin.commit }] : [])).slice(0, 50);
}

function takeCommit(state: State, rollout: Rollout, { view, refused }: Committed): void {
  const renders = byName(rollout.renders);
  for (const [name, problem] of refused) Object.assign(renders.get(name) ?? {}, { problem, generated: undefined });
  const isUnchanged = view.epoch === state.epoch;
  rollout.hasCommitted = true;
  if (!rollout.isQuiet || !isUnchanged) adoptView(state, view);
}

/** Makes the workflow's picture that of the record. What has the same bundle is surveyed, and the rest is applied. */
function adoptView(state: State, { epoch, applications, history, unwanted, kept }: RecordView): void {
  const before = byName(state.installed);
  state.installed = applications.map((wanted): Installed => {
    const known = before.get(wanted.name);
    if (!wanted.bundle) return wanted;
    if (known?.bundle !== wanted.bundle) return { ...wanted, due: 0, suspects: 'all', isUnverified: true };
    return Object.assign(known, wanted, { isUnverified: true, setbacks: 0 });
  });
  if (state.installed.some(({ report }) => report)) hurry(state.survey);
  // The survey leaves out what dependsOn still holds back.
  for (const unfinished of state.installed.filter(({ bundle, hasLanded }) => bundle && !hasLanded)) {
    suspect(unfinished, 'all');
    hurry(unfinished);
  }

  // The record learns how a revision ended only with the next one.
  const current = state.history.at(-1);
  const isSameRevision = current?.revision === history.at(-1)?.revision && current?.time === history.at(-1)?.time;
  state.history = history.map((entry) =>
    current && isSameRevision && entry === history.at(-1) ? { ...entry, outcome: current.outcome } : entry,
  );
  if (!isSameRevision) {
    state.revisionSince = Date.now();
    delete state.pendingSince;
    delete state.adopted;
  }
  Object.assign(state, { epoch, kept, awaitingPrune: undefined, prune: { unwanted, due: 0 } });
}
