import type { Scope } from '../engine/context.ts';
import type { PreviewInput } from '../engine/preview/preview.ts';
import type { KfDefId } from '../kfdef/identity.ts';
import type { Page, Question } from '../kfdef/preview.ts';
import { failed, type Outcome, type Problem } from '../kfdef/problem.ts';
import { gateBetween, whyNotDelete } from './permissions.ts';
import { type Basis, basisOf } from './preview-basis.ts';
import { newState, policyOf } from './state.ts';
import { accept, runStep } from './steps.ts';

export interface PreviewRequest extends Pick<PreviewInput, 'page' | 'digest'> {
  id: KfDefId;
  question: Question;
  /** From the KfDef's workflow, if it has one. */
  basis?: Basis;
}

interface Work {
  summary: string;
  scope: Scope;
  question: PreviewInput['question'];
}

/** A preview that outlives so many workers may well be what kills them. */
const mostTries = 4;

const drivenByResource = 'a KfDef resource drives this workflow: change or delete it with kubectl';

/** Gives one page of a report. Each page has a workflow of its own, so that no history grows with the report. */
export async function kfDefPreviewWorkflow(request: PreviewRequest): Promise<Outcome<Page>> {
  const { id, page, digest, basis = basisOf(newState(id, { startedAt: 0, sequence: 0 })) } = request;
  const work = await workFor(id, request.question, basis);
  if ('reason' in work) return work;
  const { summary, scope, question } = work;
  for (let tries = 1; ; tries++) {
    const outcome = await runStep('preview', summary, scope, { question, page, digest });
    if (outcome.type === 'done' || outcome.reason !== 'Interrupted' || tries === mostTries) return outcome;
  }
}

async function workFor(id: KfDefId, question: Question, basis: Basis): Promise<Work | Problem> {
  const { scope, deletion, isDrivenByResource } = basis;
  if (question.type === 'objects') return { summary: `list the objects of ${question.application}`, scope, question };
  if (question.type === 'delete') {
    const orphan = !!question.orphan || basis.isOrphaning;
    const deleteData = !!question.deleteData || !!deletion?.deleteData;
    const refusal = isDrivenByResource ? drivenByResource : whyNotDelete(basis, question);
    return { summary: 'preview a delete', scope, question: { type: 'delete', orphan, deleteData, refusal } };
  }
  const { checked } = await accept(id, question.kfDef);
  if (checked.type === 'invalid') return failed('InvalidKfDef', checked.errors.join('\n'));
  const { kfDef } = checked;
  const gate = gateBetween(basis.approval, kfDef.spec.approval);
  const warnings = [
    isDrivenByResource && `${drivenByResource}, which would do what follows`,
    deletion && 'the KfDef is being deleted, and the update would wait for the end of that',
    (basis.isSuspendedBySignal || kfDef.spec.suspend) && 'the update would wait until the KfDef is resumed',
  ].filter((note) => typeof note === 'string');
  return {
    summary: 'compare the KfDef with the cluster',
    scope: { ...scope, policy: policyOf(kfDef) },
    question: { type: 'diff', kfDef, gate, warnings, plugins: basis.plugins },
  };
}
