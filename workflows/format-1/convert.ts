// Turns the state of format 1 into the controller's.
import { restoreIntent } from '../../controller/intent.ts';
import { ready } from '../../controller/retry.ts';
import { type Application, newState, type State } from '../../controller/state.ts';
import type { AcceptedKfDef, Commit, Intent, SavedCandidate, SavedPlugin, Trigger } from '../../kfdef/intent.ts';
import type { Runner } from './runner.ts';
import {
  type Installed,
  type PluginState,
  type Rollout,
  scopeOf,
  type State as Format1,
  type Update,
} from './state.ts';

export function convert(old: Format1, runner: Runner): State {
  const { id, stamp, observedGeneration, conditions, searchable, lastRepair, kustomizeVersion, lastPassAt } = old;
  const state = newState(id, { ...stamp, sequence: stamp.sequence + 1 });
  restoreIntent(state, intentOf(old));
  Object.assign(state, { observedGeneration, conditions, searchable, lastRepair, kustomizeVersion, lastPassAt });
  state.requests = Object.fromEntries(old.requests.map((request, index) => [index + 1, request]));
  state.notices = old.notices.map((text) => ({ text, until: old.generation }));
  state.attempt = old.attempt;
  state.pendingSince = old.pendingSince;
  state.record.clusterUid = old.clusterUid;
  const { epoch, history, adopted, kept, awaitingPrune, revisionSince: since, deletion, rollout } = old;
  Object.assign(state.current, { history, adopted, kept, awaitingPrune, since, survey: ready() });
  // A teardown that was running may have removed the record already, which must not read as a loss.
  state.current.epoch = deletion ? undefined : epoch;
  state.current.unwanted = old.prune.unwanted;
  state.current.applications = old.installed.map((it) => applicationOf(it, rollout, runner));
  if (state.deletion) state.deletion.isBlind = deletion?.isBlind ?? false;
  if (state.candidate && rollout) {
    if (rollout.hasCommitted && !rollout.hasNews && !rollout.plan && isWhole(rollout))
      state.candidate.phase = { type: 'applying' };
    // A repo that could not be fetched is not resolved afresh before the next pass.
    for (const { name, fetch } of state.candidate.repos) {
      const { problem } = rollout.repos.find((repo) => repo.name === name) ?? {};
      if (problem?.type === 'failed') Object.assign(fetch, { problem, next: undefined });
    }
  }
  return state;
}

function isWhole({ renders }: Rollout): boolean {
  return renders.every(({ generated }) => generated);
}

function applicationOf(installed: Installed, rollout: Rollout | undefined, runner: Runner): Application {
  const { name, dependsOn, bundle, objects, report: standing, hasLanded, isUnverified, due, problem } = installed;
  const render = rollout?.renders.find((it) => it.name === name);
  const isUnfinished = isUnverified || due !== undefined || problem || runner.isBusy(installed);
  return {
    name,
    dependsOn,
    bundle,
    objects,
    standing,
    hasLanded,
    mode: render?.generated?.mode,
    warnings: render?.generated?.warnings,
    isStandIn: (rollout?.hasCommitted && render && !render.generated) || undefined,
    isUnverified: isUnverified || undefined,
    changedObjects: 'all',
    apply: isUnfinished ? ready() : {},
  };
}

function intentOf(old: Format1): Intent {
  const { update, rollout, deletion, generation, suspendedBy } = old;
  const kfDefs: Intent['kfDefs'] = {};
  const accepted = ({ kfDef, warnings }: Update): AcceptedKfDef => ({ kfDef, warnings });
  if (update) kfDefs.latest = accepted(update);
  if (deletion?.next) kfDefs.next = accepted(deletion.next);
  const isLatestCommitted =
    rollout?.hasCommitted || rollout?.isQuiet || (old.rollback !== undefined && old.observedGeneration === generation);
  if (update && old.policy && !isLatestCommitted) kfDefs.committed = inferCommitted(old, update);
  const committed = kfDefs.committed ? 'committed' : 'latest';
  const commit: Commit | undefined = old.policy && {
    kfDef: committed,
    repos: rollout?.hasCommitted ? rollout.repos.map(({ name, pin }) => ({ name, pin })) : [],
    remotes: rollout?.hasCommitted ? rollout.remotes : {},
    rollback: rollout?.hasCommitted ? old.rollback : undefined,
  };
  return {
    author: old.stamp.startedAt,
    generation,
    resource: update?.resource,
    suspendedBy,
    kfDefs,
    commit,
    candidate: rollout && candidateOf(old, rollout, old.rollback ? committed : 'latest'),
    plugins: old.plugins.map(pluginOf),
    deletion: deletion && {
      orphan: deletion.orphan,
      deleteData: deletion.deleteData,
      policy: scopeOf(old, 'committed').policy,
      next: deletion.next && { kfDef: 'next', resource: deletion.next.resource },
    },
  };
}

/** Format 1 kept only the policy and the approval rule of the committed KfDef, and took the rest from the latest. */
function inferCommitted({ policy, approval = 'never', plugins }: Format1, { kfDef }: Update): AcceptedKfDef {
  const begun = plugins.filter(({ hasBegun }) => hasBegun).map(({ kind, spec }) => ({ kind, spec }));
  const spec = { ...kfDef.spec, serviceAccountName: undefined, ...policy, approval, plugins: begun };
  return { kfDef: { ...kfDef, spec }, warnings: [], isInferred: true };
}

function candidateOf({ stamp, generation, rollback }: Format1, rollout: Rollout, kfDef: string): SavedCandidate {
  const { cause, approved, remotes, plan, isQuiet } = rollout;
  const trigger: Trigger = rollback
    ? { type: 'rollback', ...rollback, leaves: rollback.from }
    : { type: isQuiet ? 'refresh' : 'update' };
  return {
    // A plan's id was made of this, and so stays the same.
    id: `${stamp.startedAt} ${generation}`,
    trigger,
    cause,
    kfDef,
    approved,
    remotes,
    plan: plan && { status: plan },
    repos: rollout.repos.map(({ name, pin }) => ({ name, pin })),
    renders: rollout.renders.map(({ name, generated }) => ({ name, generated })),
  };
}

function pluginOf(plugin: PluginState): SavedPlugin {
  const { kind, spec, secrets, hooks, hasBegun, parameters, before, after } = plugin;
  const recheckAt = [before, after].find(({ isDone, due }) => isDone && due)?.due;
  return {
    id: kind,
    kind,
    config: JSON.stringify({ spec, secrets }),
    hooks,
    hasBegun,
    parameters,
    previousConfigs: [],
    done: (['before', 'after', 'cleanUp'] as const).filter((hook) => plugin[hook].isDone),
    recheckMs: recheckAt && Math.max(1, recheckAt - Date.now()),
  };
}
