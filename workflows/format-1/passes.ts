import { formatDuration } from '../../kfdef/duration.ts';
import { hurry } from './chore.ts';
import { revokeUpdate } from './requests.ts';
import { beginRollback, beginRollout } from './rollout.ts';
import type { Alarm, Runner } from './runner.ts';
import { durationOf, isActive, type State } from './state.ts';

/** Compares everything with the cluster, and gives what has failed another try. It resolves no source that is pinned. */
export function beginPass(state: State): void {
  const { rollout, open, prune } = state;
  state.attempt++;
  delete state.nextPassAt;
  hurry(state.survey);
  const pluginSteps = state.plugins.flatMap(({ before, after }) => [before, after]);
  const chores = [
    open,
    prune,
    ...pluginSteps,
    ...(rollout ? [...rollout.repos, ...rollout.renders, rollout.commit] : []),
  ];
  for (const chore of chores) if (chore.problem) hurry(chore);
}

/** Does what the clock calls for. */
export function keepTime(state: State): void {
  if (!isActive(state)) return;
  const now = Date.now();
  if (now >= (state.nextPassAt ?? Infinity)) beginPass(state);
  if (now >= (state.nextFetchAt ?? Infinity)) beginRollout(state, 'a source changed', { isQuiet: true });
  if (now >= rollbackTime(state)) rollBack(state);
}

/** Sets the times of the next pass and the next look at the sources, and tells when the clock will next matter. */
export function nextAlarms(state: State, runner: Runner): Alarm[] {
  const now = Date.now();
  const timeout = {
    at: (state.pendingSince ?? Infinity) + durationOf(state, 'timeout'),
    summary: 'time out what is still pending',
  };
  const ahead = timeout.at > now && timeout.at < Infinity ? [timeout] : [];
  if (!isActive(state)) return ahead;
  const [interval, sourceInterval] = [durationOf(state, 'interval'), durationOf(state, 'sourceInterval')];

  // Timed from the end of the work, so that an interval shorter than a pass leaves room for the rest.
  if (!runner.isRunning('survey')) state.nextPassAt ??= now + Math.round(interval * (0.95 + Math.random() * 0.05));
  const { rollout } = state;
  const chores = rollout ? [...rollout.repos, rollout.commit] : [];
  const isIdle =
    rollout?.hasCommitted &&
    !rollout.plan &&
    !runner.isRunning('generate') &&
    !chores.some((chore) => runner.isBusy(chore));
  if (isIdle && !state.rollback && sourceInterval < Infinity) state.nextFetchAt ??= now + sourceInterval;

  const alarms = [
    { at: state.nextPassAt, summary: `next pass in ${formatDuration((state.nextPassAt ?? now) - now)}` },
    { at: state.nextFetchAt, summary: 'look for changes in the sources' },
    { at: rollbackTime(state), summary: 'roll back unless Available by then' },
  ];
  return [...ahead, ...alarms.flatMap(({ at = Infinity, summary }) => (at < Infinity ? [{ at, summary }] : []))];
}

function lastAvailable({ history }: State): number | undefined {
  return history.findLast(({ outcome }) => outcome === 'Available')?.revision;
}

function rollbackTime(state: State): number {
  const { update, rollout, rollback, history, revisionSince = Infinity } = state;
  const isOnTrial = history.at(-1)?.outcome === 'Pending' && (rollout?.hasCommitted || rollout?.isQuiet) && !rollback;
  const mayRollBack = update?.kfDef.spec.autoRollback && isOnTrial && lastAvailable(state) !== undefined;
  return mayRollBack ? revisionSince + durationOf(state, 'timeout') : Infinity;
}

function rollBack(state: State): void {
  const cause = state.conditions.find(({ type }) => type === 'Available')?.message;
  const message = `revision ${state.history.at(-1)?.revision} was not Available within ${state.update?.kfDef.spec.timeout}: ${cause}`;
  const to = lastAvailable(state) ?? 0;
  revokeUpdate(state, 'Failed', `${message}; rolling back to revision ${to}`);
  beginRollback(state, to, true, message);
}
