import { proposeRollback, renderProblemOf } from '../candidate.ts';
import { fallbackOf } from '../current.ts';
import { ruleFor } from '../gates/approval.ts';
import { currentRevision, incoming, isCommitted, type State } from '../state.ts';
import { accepted, type Answer, conclude, refused, revokeUpdate } from './log.ts';

export function rollback(state: State, to: number | undefined): Answer {
  const { current, candidate } = state;
  const from = currentRevision(state);
  const target = to ?? defaultTarget(state);
  if (!from || target === undefined) return refused('there is no earlier revision');
  const revision = current.history.find((it) => it.revision === target);
  if (!revision) {
    const kept = current.history.map((it) => it.revision).join(', ');
    return refused(`there is no revision ${target}; those kept are ${kept}`);
  }
  if (revision.partial)
    return refused(`revision ${target} was made while an application had not rendered: choose another`);
  if (!current.commit) return refused("the record does not hold the installed KfDef's settings: apply a KfDef first");

  const earlier = pendingRollback(state);
  const dropsUpdate = hasUpdateWithoutRevision(state);
  const wasRolledBack = revision.outcome === 'RolledBack' || (earlier && earlier.to !== target && revision === from);
  const message = wasRolledBack
    ? `revision ${target} was itself rolled back earlier`
    : dropsUpdate
      ? `the ${candidate?.trigger.type === 'update' ? `update to generation ${state.generation}` : 'change of the sources'} had made no revision, and is dropped`
      : 'it was asked for';
  conclude(state, ['update', 'rollback'], 'Superseded', 'a rollback came');
  if (from.outcome !== 'Available' || dropsUpdate)
    revokeUpdate(state, 'Superseded', 'it was rolled back before it was Available');
  const leaves = earlier && earlier.to !== target ? earlier.to : (earlier?.leaves ?? from.revision);
  const trigger = { type: 'rollback' as const, from: from.revision, to: target, automatic: false, message, leaves };
  proposeRollback(state, trigger, earlier?.kfDef ?? fallbackOf(state) ?? current.commit.kfDef);
  return accepted();
}

/** A rollback by hand that has not been committed yet. */
function pendingRollback({ candidate }: State): { to: number; leaves: number; kfDef: string } | undefined {
  if (candidate?.trigger.type !== 'rollback' || candidate.trigger.automatic || isCommitted(candidate)) return undefined;
  return { ...candidate.trigger, kfDef: candidate.kfDef };
}

/**
 * The revision before the latest change. A change that is still on its way counts as made, so that the result does not
 * depend on how far it has got.
 */
function defaultTarget(state: State): number | undefined {
  const earlier = pendingRollback(state);
  if (earlier && earlier.leaves !== earlier.to) return earlier.leaves;
  const { history } = state.current;
  return (hasUpdateWithoutRevision(state) ? history : history.slice(0, -1)).findLast((it) => !it.partial)?.revision;
}

/** Whether the latest change has failed to render, or is about to land. One that waits for a person is no change yet. */
function hasUpdateWithoutRevision(state: State): boolean {
  const { candidate } = state;
  if (fallbackOf(state)) return true;
  if (!candidate || candidate.trigger.type === 'rollback' || isCommitted(candidate)) return false;
  if (candidate.phase.type === 'held') return false;
  const hasFailed =
    candidate.commit.problem?.type === 'failed' ||
    candidate.renders.some((render) => renderProblemOf(state, candidate, render)?.type === 'failed');
  const willLand = ruleFor(state, candidate) !== 'always' || candidate.approved !== undefined;
  return hasFailed || (incoming(state) !== undefined && willLand);
}
