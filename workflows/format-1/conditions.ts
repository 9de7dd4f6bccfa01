import { failed, pending, type Problem } from '../../kfdef/problem.ts';
import type { Condition } from '../../kfdef/status.ts';
import { showsRollout, type Standing } from './phases.ts';
import { openHookOf } from './plugin-tasks.ts';
import { hasTimedOut, isSuspended, type PluginState, type State } from './state.ts';

type Cause = Pick<Condition, 'reason' | 'message'>;

const progressing = (message: string): Problem => pending('Progressing', message);

/** The first cause, and how many more there are. Failures come first, and then whatever has something to say. */
function foremost(problems: Problem[]): Problem | undefined {
  const weight = ({ type, reason }: Problem): number =>
    (type === 'failed' ? 0 : 3) +
    (reason === 'Progressing' ? 2 : ['Waiting', 'DependencyNotReady'].includes(reason) ? 1 : 0);
  const [first] = problems.toSorted((a, b) => weight(a) - weight(b));
  const others = new Set(problems.map(({ message }) => message)).size - 1;
  return first && { ...first, message: first.message + (others > 0 ? `; and ${others} more` : '') };
}

function causeOf({ name, phase, problem }: Standing): Problem {
  return problem ? { ...problem, message: `${name}: ${problem.message}` } : progressing(`${name}: ${phase}`);
}

/** What keeps the KfDef as a whole from being applied. */
function obstaclesOf(state: State): Problem[] {
  const { update, deletion, rollout, open, survey } = state;
  if (deletion?.isDone) return [pending('Deleted', 'the KfDef has been deleted')];
  if (deletion) return [deletion.problem ?? pending('Deleting', `${deletion.left ?? 'its'} objects are being removed`)];
  if (!update) return [failed('NoKfDef', 'no KfDef has been accepted yet')];
  const isUncommitted = showsRollout(state) && !rollout?.hasCommitted && !rollout?.isQuiet;
  const awaitingCommit = rollout?.plan ? approvalOf(state) : [progressing(rollout?.cause ?? '')];
  const problems = [open.problem, rollout?.commit.problem, survey.problem].filter((problem) => problem !== undefined);
  return problems.length === 0 && isUncommitted ? awaitingCommit : problems;
}

function approvalOf({ rollout }: State): Problem[] {
  return rollout?.plan
    ? [failed('AwaitingApproval', `plan ${rollout.plan.id} waits for approval: ${rollout.plan.message}`)]
    : [];
}

/** What needs a person although every wanted object may be in place. */
function concernsOf(state: State): Problem[] {
  const [drifted] = state.installed.flatMap(({ report }) => report?.drifted?.items ?? []);
  const { rollback } = state;
  return [
    ...approvalOf(state),
    ...(rollback?.automatic ? [failed('RolledBack', rollback.message)] : []),
    ...(drifted ? [failed('Drifted', `${drifted.object}: ${drifted.message}`)] : []),
  ];
}

function problemWith(state: State, plugin: PluginState): Problem | undefined {
  const hook = openHookOf(state, plugin);
  return hook && (plugin[hook].problem ?? progressing(`its ${hook} step has yet to end`));
}

/** Works out the conditions, and starts or stops the clock of `spec.timeout`. */
export function updateConditions(state: State, standings: Standing[]): void {
  const { prune, policy, awaitingPrune, deletion } = state;
  const applications = deletion ? [] : standings;
  const obstacles = obstaclesOf(state);
  const plugins = state.plugins
    .filter(({ hooks }) => hooks)
    .map((plugin) => ({ kind: plugin.kind, problem: problemWith(state, plugin) }));
  const ofPlugins = plugins.flatMap(({ kind, problem }) =>
    problem ? [{ ...problem, message: `${kind}: ${problem.message}` }] : [],
  );
  const toPrune = policy?.prune && !deletion ? prune.unwanted : 0;
  const isHeld = toPrune === awaitingPrune?.count && !prune.problem;
  const pruning = toPrune > 0 ? [prune.problem ?? progressing(`${toPrune} objects are to be pruned`)] : [];
  const refetching = state.rollout?.isQuiet ? state.rollout.repos.flatMap(({ problem }) => problem ?? []) : [];

  const notApplied = [
    ...obstacles,
    ...applications.filter(({ isApplied }) => !isApplied).map(causeOf),
    ...(isHeld ? [] : pruning),
  ];
  const notAvailable = [
    ...obstacles,
    ...applications.filter(({ phase }) => phase !== 'Available').map(causeOf),
    ...pruning,
    ...ofPlugins,
  ];
  const isPending = ({ type }: Problem): boolean => type === 'pending';
  const underWay = [
    ...[...obstacles, ...ofPlugins, ...refetching, ...(isHeld ? [] : pruning)].filter(isPending),
    ...(state.rollout?.plan && state.installed.length === 0 ? [] : applications)
      .filter((standing) => standing.isPending)
      .map(causeOf),
  ];
  const work = deletion?.isDone || (isSuspended(state) && !deletion) ? undefined : foremost(underWay);
  state.pendingSince = work ? (state.pendingSince ?? Date.now()) : undefined;
  const overdue =
    work && hasTimedOut(state)
      ? [failed('TimedOut', `pending for over ${state.update?.kfDef.spec.timeout}: ${work.message}`)]
      : [];
  const needsPerson = foremost([
    ...(deletion ? [] : concernsOf(state)),
    ...notAvailable.filter((problem) => !isPending(problem)),
    ...overdue,
  ]);

  const objects = applications.reduce((sum, application) => sum + application.objects, 0);
  const idle = { reason: isSuspended(state) ? 'Suspended' : 'Settled', message: '' };
  state.conditions = [
    conditionOf(
      state,
      'Applied',
      notApplied.length === 0,
      foremost(notApplied) ?? { reason: 'Applied', message: `${objects} objects are applied` },
    ),
    conditionOf(
      state,
      'Available',
      notAvailable.length === 0,
      foremost(notAvailable) ?? { reason: 'Available', message: `${applications.length} applications are healthy` },
    ),
    conditionOf(state, 'Pending', work !== undefined, work ?? idle),
    conditionOf(state, 'Degraded', needsPerson !== undefined, needsPerson ?? { reason: 'AsExpected', message: '' }),
    ...plugins.map(({ kind, problem }) =>
      conditionOf(state, kind, !problem, problem ?? { reason: 'Done', message: '' }),
    ),
  ];
}

function conditionOf(state: State, type: string, isTrue: boolean, { reason, message }: Cause): Condition {
  const status = isTrue ? 'True' : 'False';
  const before = state.conditions.find((condition) => condition.type === type && condition.status === status);
  return { type, status, reason, message, lastTransitionTime: before?.lastTransitionTime ?? new Date().toISOString() };
}
