import { isRendering } from '../candidate.ts';
import { requeueNow } from '../retry.ts';
import { type Candidate, named, type Render, scopeOf, specOf, type State } from '../state.ts';
import { required, type Step } from './step.ts';

/** Creates an application's missing Namespaces and CRDs while others still render. */
export const prepare: Step<'prepare'> = {
  wanted({ candidate, deletion, record }) {
    const isEarly = candidate?.phase.type === 'resolving' || candidate?.phase.type === 'rendering';
    if (!candidate || !isEarly || deletion || !record.isOpen) return [];
    return candidate.renders
      .filter((render) => render.generated && render.prepare.next)
      .map(({ name, prepare: retry }) => ({
        lane: `apply ${name}`,
        summary: `create the Namespaces and CRDs of ${name}`,
        target: name,
        candidateId: candidate.id,
        retry,
      }));
  },
  retryOf: ({ candidate }, { candidateId, target }) =>
    candidateId === candidate?.id ? named(candidate?.renders, target)?.prepare : undefined,
  call(state, { target = '' }) {
    const { bundle } = required(named(state.candidate?.renders, target)?.generated);
    const input = { epoch: required(state.current.epoch), application: target, bundle };
    return { scope: scopeOf(state, specOf(state, state.candidate)), input };
  },
  // The application's apply does whatever is left, and reports what stands in the way.
  onResult: () => undefined,
};

export function requeuePrepare(state: State, candidate: Candidate, { name, generated, prepare: retry }: Render): void {
  const isNew = generated?.bundle !== named(state.current.applications, name)?.bundle;
  const waitsForOthers = specOf(state, candidate)?.applications.some((it) => it.name === name && it.dependsOn.length);
  // While a rollback stands, a refresh may yet be declined.
  const mayBeDeclined = candidate.trigger.type === 'refresh' && state.current.commit?.rollback;
  if (isNew && !waitsForOthers && !mayBeDeclined && isRendering(state, candidate)) requeueNow(retry);
}
