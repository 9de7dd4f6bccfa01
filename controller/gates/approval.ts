import type { Spec } from '../../kfdef/schema.ts';
import type { Review } from '../../kfdef/steps.ts';
import { fallbackOf } from '../current.ts';
import { type Candidate, committedSpec, heldPlan, kfDefAt, specOf, type State } from '../state.ts';
import type { Gate } from './gate.ts';

/** Holds the commit of a plan until a person approves it, and lets nothing go ahead of a plan that may be held. */
export const approval: Gate = {
  name: 'approval',
  check(state) {
    const { candidate } = state;
    const plan = heldPlan(state);
    return ({ step }) => {
      if (step === 'prepare') return candidate && ruleFor(state, candidate) !== 'never' ? {} : undefined;
      return step === 'commit' && plan && plan.status.id !== candidate?.approved ? {} : undefined;
    };
  },
};

export function strictest(...rules: (Spec['approval'] | undefined)[]): Spec['approval'] {
  return (['always', 'destructive'] as const).find((rule) => rules.includes(rule)) ?? 'never';
}

/** An update that has not rendered has not been approved, so it relaxes nothing. */
export function committedRule(state: State): Spec['approval'] {
  const fallback = fallbackOf(state);
  return strictest(committedSpec(state)?.approval, fallback ? kfDefAt(state, fallback).spec.approval : undefined);
}

/** The stricter of the committed setting and the candidate's, so that an update cannot wave itself through. */
export function ruleFor(state: State, candidate: Candidate): Review['rule'] {
  const { trigger } = candidate;
  // A rollback by hand is a person's decision already.
  if (trigger.type === 'rollback') return trigger.automatic ? 'downgrades' : 'never';
  return strictest(committedRule(state), specOf(state, candidate)?.approval);
}
