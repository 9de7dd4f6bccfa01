// The steps as release 0.1.0 called them. A replay compares no input, so those are left untyped.
import type { Policy } from '../../kfdef/intent.ts';
import type { Outcome, Problem } from '../../kfdef/problem.ts';
import type { Pin } from '../../kfdef/source.ts';
import type { PlanStatus } from '../../kfdef/status.ts';
import type * as today from '../../kfdef/steps.ts';
import { runStep as run } from '../steps.ts';

export type {
  ObjectKeys as Suspects,
  PluginUse,
  RecordView,
  Report,
  Scope,
  Stamp,
  Survey,
  TornDown,
  WantedApplication,
} from '../../kfdef/steps.ts';
export type { Policy };
export type Hook = 'before' | 'after' | 'cleanUp';
export type Generated = today.GenerateResult;

export interface Committed {
  type: 'committed';
  view: today.RecordView;
  refused: [application: string, problem: Problem][];
}

interface Values {
  open: { clusterUid: string; view: today.RecordView };
  fetch: Pin;
  generate: Generated;
  prepare: void;
  commit: Committed | { type: 'held'; plan: PlanStatus };
  apply: today.Report;
  survey: today.Survey;
  prune: today.Pruned;
  teardown: today.TornDown;
  plugin: today.PluginResult;
}

export type StepName = keyof Values;
export type ValueOf<Name extends StepName> = Values[Name];

export function runStep(name: StepName, summary: string): Promise<Outcome<ValueOf<StepName>>> {
  return run(name, summary, undefined as never) as Promise<Outcome<ValueOf<StepName>>>;
}
