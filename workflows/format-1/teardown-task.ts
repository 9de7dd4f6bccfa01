import { nothingToDelete } from '../../kfdef/messages.ts';
import { putOff, stumble, succeed } from './chore.ts';
import { conclude } from './requests.ts';
import { type Task, task } from './runner.ts';
import { acceptUpdate } from './signals.ts';
import { type Deletion, nextStamp, scopeOf, type State } from './state.ts';
import type { TornDown } from './steps.ts';

/** @param onlyCheck find out whether it may begin, and remove nothing */
export function teardownTask(state: State, deletion: Deletion, onlyCheck: boolean): Task {
  const { orphan, deleteData } = deletion;
  return task({
    step: 'teardown',
    lane: 'teardown',
    summary: orphan ? 'let go of every object' : 'delete the objects',
    chore: deletion,
    isWanted: () => true,
    begin: () => [
      scopeOf(state, 'committed'),
      { stamp: nextStamp(state), orphan, deleteData, onlyCheck, isBlind: deletion.isBlind && !orphan },
    ],
    end: (outcome) => {
      if (outcome.type === 'failed' && ['WouldStrand', 'NoKfDef'].includes(outcome.reason))
        return callOff(state, deletion, outcome.message);
      if (outcome.type === 'done' && onlyCheck)
        return void Object.assign(deletion, { isCleared: true, problem: undefined, due: 0 });
      const problem = outcome.type === 'done' ? outcome.value.problem : outcome;
      if (outcome.type === 'done') {
        const { left, kept } = outcome.value;
        if (left < (deletion.left ?? Infinity)) succeed(deletion);
        Object.assign(deletion, { left, problem });
        state.kept = kept;
        // Another delete may have come meanwhile, asking for more.
        deletion.isDone = left === 0 && deletion.due === undefined;
      }
      // No pass will come to try a failure again.
      if (problem) stumble(deletion, { ...problem, retryAfterMs: problem.retryAfterMs ?? 0 });
      else if (!deletion.isDone) putOff(deletion);
      else if (outcome.type === 'done') conclude(state, ['delete'], 'Done', resultOf(deletion, outcome.value));
    },
  });
}

function resultOf({ isBlind }: Deletion, { kept, isAbsent }: TornDown): string {
  if (isBlind && isAbsent) return nothingToDelete;
  return kept.count ? `deleted; ${kept.count} objects were kept` : 'deleted';
}

/** Nothing has been removed, so the KfDef is kept as before. */
function callOff(state: State, deletion: Deletion, message: string): void {
  if (deletion.due !== undefined) return;
  delete state.deletion;
  conclude(state, ['delete'], 'Refused', message);
  if (deletion.next) acceptUpdate(state, deletion.next);
}
