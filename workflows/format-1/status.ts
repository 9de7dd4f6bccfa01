import type { Problem } from '../../kfdef/problem.ts';
import { type Capped, isTrue, type ObjectNote, type Status } from '../../kfdef/status.ts';
import type { Chore } from './chore.ts';
import { sourcesOf } from './commit-tasks.ts';
import { updateConditions } from './conditions.ts';
import { Dependencies } from './dependencies.ts';
import { standingsOf } from './phases.ts';
import { pluginObstacle } from './plugin-tasks.ts';
import { conclude, openRequests } from './requests.ts';
import type { Runner } from './runner.ts';
import { isActive, isSuspended, type State } from './state.ts';
import type { Report } from './steps.ts';

/** Brings up to date all that follows from the steps' results: conditions, the revision's outcome, and requests. */
export function takeStock(state: State, runner: Runner): void {
  updateConditions(state, standingsOf(state));
  const { rollout } = state;
  const current = state.history.at(-1);
  if (current && (rollout?.hasCommitted || rollout?.isQuiet) && isTrue(state, 'Available'))
    current.outcome = 'Available';
  if (isSuspended(state) && runner.isIdle) conclude(state, ['suspend'], 'Done', '');
  if (!rollout || state.deletion) return;

  const failure = failureOf(state, runner);
  const retried = state.plugins.map(({ after }) => after).filter(({ problem }) => problem);
  const chores = [state.open, ...retried, ...rollout.repos, state.survey];
  const isWorking =
    chores.some((chore) => runner.isBusy(chore) && (state.epoch || chore !== state.survey)) ||
    runner.isRunning('generate', 'commit');
  if (failure) {
    state.observedGeneration = state.generation;
    conclude(state, ['update', 'rollback', 'reconcile'], 'Failed', failure.message);
  } else if (isActive(state) && !isWorking && hasLookedAtAll(state, runner)) {
    if (rollout.hasCommitted || rollout.plan || rollout.isQuiet) conclude(state, ['reconcile'], 'Done', '');
    if (rollout.hasCommitted) conclude(state, ['update', 'rollback'], 'Done', '');
  }
  const waitsFor = isSuspended(state)
    ? 'the KfDef to be resumed'
    : rollout.plan && `plan ${rollout.plan.id} to be approved`;
  for (const request of openRequests(state, ['update', 'rollback']))
    request.message = waitsFor ? `it waits for ${waitsFor}` : '';
}

/** What has stopped the rollout as a whole, and is not being tried again just now. */
function failureOf(state: State, runner: Runner): Problem | undefined {
  const standing = (chore: Chore | undefined): Problem | undefined =>
    chore && !runner.isBusy(chore) ? chore.problem : undefined;
  const ofPlugin = state.plugins.some(({ before }) => runner.isBusy(before)) ? undefined : pluginObstacle(state);
  return [standing(state.open), ofPlugin, standing(state.rollout?.commit)].find(
    (problem) => problem?.type === 'failed',
  );
}

function hasLookedAtAll(state: State, runner: Runner): boolean {
  const dependencies = new Dependencies(state);
  const isPruning =
    state.policy?.prune && state.prune.unwanted > 0 && state.prune.problem && runner.isBusy(state.prune);
  const isRepairing = state.installed.some(
    (application) =>
      !dependencies.isHeld(application) &&
      (application.isUnverified
        ? !application.problem && !state.survey.problem
        : application.suspects === 'all' && runner.isBusy(application)),
  );
  const isRerendering = state.rollout?.renders.some((render) => render.problem && render.due === 0);
  return !isPruning && !isRepairing && !isRerendering;
}

export function statusOf(state: State): Status {
  const { id, generation, observedGeneration, conditions, requests, update, rollout, deletion, history } = state;
  const time = (at: number | undefined): string | undefined =>
    at === undefined ? undefined : new Date(at).toISOString();
  const ifAny = (notes: Capped<ObjectNote> | undefined): Capped<ObjectNote> | undefined =>
    notes?.count ? notes : undefined;
  const unserved = state.plugins
    .filter(({ before, hooks }) => before.isDone && !hooks)
    .map(({ kind }) => `no plugin of kind ${kind} is loaded, so its steps are passed over: see the worker's --plugin`);
  const renderWarnings = (rollout?.renders ?? []).flatMap(({ name, generated }) =>
    (generated?.warnings ?? []).map((warning) => (warning.includes(name) ? warning : `${name}: ${warning}`)),
  );
  return {
    ...id,
    generation,
    observedGeneration,
    conditions,
    applications: deletion?.isDone
      ? []
      : standingsOf(state).map(({ isApplied: _a, isPending: _b, problem: _c, ...application }) => application),
    requests,
    warnings: [...state.notices, ...unserved, ...(update?.warnings ?? []), ...renderWarnings].slice(0, 50),
    suspended: isSuspended(state),
    deletion: deletion && (deletion.isDone ? 'Deleted' : 'Deleting'),
    revision: history.at(-1)?.revision,
    history: history.slice(-10),
    sources:
      rollout?.hasCommitted && rollout.toRevision === undefined ? sourcesOf(rollout) : (history.at(-1)?.sources ?? []),
    kustomizeVersion: state.kustomizeVersion,
    plan: rollout?.plan,
    rollback: state.rollback,
    lastPassTime: time(state.lastPassAt),
    nextPassTime: isActive(state) ? time(state.nextPassAt) : undefined,
    lastRepair: state.lastRepair,
    awaitingPrune: ifAny(state.awaitingPrune),
    kept: ifAny(state.kept),
    held: ifAny(gather(state, 'held')),
    drifted: ifAny(gather(state, 'drifted')),
    adopted: ifAny(state.adopted),
    resource: update?.resource,
  };
}

function gather({ installed }: State, what: keyof Pick<Report, 'held' | 'drifted'>): Capped<ObjectNote> {
  const lists = installed.flatMap(({ report }) => report?.[what] ?? []);
  return {
    count: lists.reduce((sum, { count }) => sum + count, 0),
    items: lists.flatMap(({ items }) => items).slice(0, 20),
  };
}
