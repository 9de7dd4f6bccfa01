import { requeueNow } from '../retry.ts';
import { currentRevision, heldPlan, notify, type State } from '../state.ts';
import { accepted, type Answer, conclude, refused } from './log.ts';

function whyNoSuchPlan(state: State, id: string | undefined): string | undefined {
  const waiting = heldPlan(state)?.status.id;
  if (!waiting || waiting === state.candidate?.approved) return 'no plan is waiting for approval';
  return id === waiting ? undefined : `the plan that is waiting is ${waiting}`;
}

export function approve(state: State, plan: string | undefined): Answer {
  const refusal = whyNoSuchPlan(state, plan);
  if (refusal || !state.candidate) return refused(refusal ?? '');
  state.candidate.approved = plan;
  // Somebody waits for it now, so status must show it.
  if (state.candidate.trigger.type === 'refresh') state.candidate.trigger = { type: 'update' };
  return accepted();
}

export function reject(state: State, plan: string | undefined): Answer {
  const refusal = whyNoSuchPlan(state, plan);
  if (refusal || !state.candidate) return refused(refusal ?? '');
  const { trigger, cause } = state.candidate;
  if (trigger.type === 'rollback') state.exemptRevision = currentRevision(state)?.revision;
  else state.rejectedDigest = heldPlan(state)?.digest;
  delete state.candidate;
  state.observedGeneration = state.generation;
  conclude(state, ['update'], 'Failed', `its plan ${plan} was rejected`);
  notify(state, `plan ${plan} (${cause}) was rejected, and nothing of it is applied`);
  // A survey collects the plan's bundles.
  requeueNow(state.current.survey);
  return accepted();
}
