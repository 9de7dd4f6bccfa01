import { defineQuery, setHandler } from '@temporalio/workflow';
import { previewBasisQuery } from '../../kfdef/preview.ts';
import type { Spec } from '../../kfdef/schema.ts';
import { type DeleteRules, deleteRulesOf } from './permissions.ts';
import { scopeOf, type State } from './state.ts';
import type { PluginUse, Scope } from './steps.ts';

/** What decides a request's fate, and is known to the KfDef's workflow alone. */
export interface Basis extends DeleteRules {
  scope: Scope;
  /** Of the revision that is committed. */
  approval?: Spec['approval'];
  isDrivenByResource: boolean;
  isSuspendedBySignal: boolean;
  plugins: PluginUse[];
  deletion?: { orphan: boolean; deleteData: boolean };
}

export function basisOf(state: State): Basis {
  const { update, deletion, approval, suspendedBy } = state;
  return {
    scope: scopeOf(state, 'committed'),
    approval,
    ...deleteRulesOf(state),
    isDrivenByResource: (deletion?.next ?? update)?.resource !== undefined,
    isSuspendedBySignal: suspendedBy.signal,
    plugins: state.plugins.map(({ kind, spec, parameters }) => ({ kind, spec, parameters })),
    deletion: deletion && { orphan: deletion.orphan, deleteData: deletion.deleteData },
  };
}

export function answerPreviews(state: State): void {
  setHandler(defineQuery<Basis>(previewBasisQuery), () => basisOf(state), {
    description: 'For diff and the other previews. Use status instead.',
  });
}
