import { pinsOf } from '../candidate.ts';
import { pluginUsesOf } from '../plugins.ts';
import { complete, requeueNow } from '../retry.ts';
import { kfDefAt, notify, scopeOf } from '../state.ts';
import { required, type Step, takeProblem, workingEpoch } from './step.ts';

/** Stores the current revision's lost bundles again. It gives the very same bytes or fails, and makes no revision. */
export const recover: Step<'recover'> = {
  wanted(state) {
    const epoch = workingEpoch(state);
    return epoch ? [{ lane: 'recover', summary: 'restore lost bundles', epoch, retry: state.current.recover }] : [];
  },
  retryOf: (state, { epoch }) => (epoch === state.current.epoch ? state.current.recover : undefined),
  call(state, { epoch = '' }) {
    const commit = required(state.current.commit);
    const kfDef = kfDefAt(state, commit.kfDef);
    const input = { epoch, kfDef, plugins: pluginUsesOf(state, commit), ...pinsOf(commit) };
    return { scope: scopeOf(state, kfDef.spec), input };
  },
  onResult(state, _, outcome, retry) {
    if (outcome.type !== 'done') return takeProblem(state, retry, outcome);
    complete(retry);
    requeueNow(state.current.survey);
    if (outcome.value.bundles > 0) notify(state, 'bundles were lost from kfkeep-system, and have been stored again');
  },
};
