import { fingerprintOf, intentOf, isSaved } from '../intent.ts';
import { recordSuccess, requeueNow } from '../retry.ts';
import { nextStamp, scopeOf, type State } from '../state.ts';
import { reopenRecord, type Step, takeProblem } from './step.ts';

/** Writes what people have decided into the record, unless a commit does so first. */
export const save: Step<'save'> = {
  wanted({ record, deletion }) {
    if (!record.isOpen || deletion?.phase === 'done') return [];
    return [{ lane: 'record', summary: 'save the decisions in the record', retry: record.save }];
  },
  retryOf: ({ record }) => record.save,
  isWanted: () => true,
  call: (state) => ({ scope: scopeOf(state, undefined), input: { stamp: state.stamp, intent: intentOf(state) } }),
  onStart(state) {
    nextStamp(state);
    return fingerprintOf(state);
  },
  onEnd(state, _, outcome) {
    if (outcome.type !== 'pending') return;
    // The write may yet land. Opening the record stamps it, which shuts that write out.
    delete state.record.saved;
    reopenRecord(state);
  },
  onResult(state, { note }, outcome, retry) {
    if (outcome.type !== 'done') return takeProblem(state, retry, outcome);
    recordSuccess(retry);
    state.record.saved = note as string;
  },
};

export function requeueSave(state: State): void {
  const { save: retry, isOpen } = state.record;
  if (isOpen && !retry.next && !retry.problem && !state.run.tasks.record && !isSaved(state)) requeueNow(retry);
}

/** Whether a request that only changes a decision may be called done. Status tells of a record that cannot be written. */
export function hasSaveEnded(state: State): boolean {
  const { open, save: retry, isOpen } = state.record;
  return isOpen ? isSaved(state) || retry.problem !== undefined : open.problem !== undefined || !!state.deletion;
}
