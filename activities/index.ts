import { CancelledFailure, Context as Activity } from '@temporalio/activity';
import { workflowIdOf } from '../kfdef/identity.ts';
import type { Outcome } from '../kfdef/problem.ts';
import { accept } from './accept.ts';
import { apply, prepare } from '../engine/sync/apply.ts';
import { shorten } from '../engine/sync/report.ts';
import { survey } from '../engine/sync/survey.ts';
import { commit } from '../engine/sync/commit.ts';
import { open } from '../engine/sync/open.ts';
import { type Context, contextOf, type Scope } from '../engine/context.ts';
import { problemOf } from '../engine/objects/failures.ts';
import { FairShare } from './fair-share.ts';
import { fetch } from '../engine/plan/fetch.ts';
import { generate } from '../engine/sync/generate.ts';
import { previewSteps } from '../engine/preview/preview.ts';
import { plugin } from '../engine/sync/plugin.ts';
import { prune } from '../engine/sync/prune.ts';
import { teardown } from '../engine/sync/teardown.ts';
import type { Services } from '../engine/services.ts';

const steps = { open, fetch, generate, prepare, commit, apply, survey, prune, teardown, plugin, ...previewSteps };

export type StepName = keyof typeof steps;
export type InputOf<Name extends StepName> = Parameters<(typeof steps)[Name]>[1];
export type ValueOf<Name extends StepName> = Awaited<ReturnType<(typeof steps)[Name]>>;

/** A step that has ended, for logs and metrics. */
export interface StepEvent {
  step: StepName;
  kfDef: string;
  application?: string;
  seconds: number;
  outcome: Outcome<unknown>;
  /** Set for a failure that no rule expected. */
  error?: unknown;
}

/** A beat is a write to Temporal's database, and also how a step learns that it has been cancelled. */
const heartbeatMs = 1500;

/** The steps as Temporal activities. Their names have a prefix, so that they can share a worker with others. */
export function createActivities(services: Services, onStep: (event: StepEvent) => void): Record<string, unknown> {
  const fairShare = new FairShare();

  async function run(
    step: StepName,
    scope: Scope,
    input: { application?: string; recipe?: { application: string } },
  ): Promise<Outcome<unknown>> {
    const activity = Activity.current();
    const started = performance.now();
    const heartbeat = setInterval(() => activity.heartbeat(), heartbeatMs);
    const end = (outcome: Outcome<unknown>, error?: unknown): Outcome<unknown> => {
      const application = input.application ?? input.recipe?.application;
      onStep({
        step,
        kfDef: workflowIdOf(scope.id),
        application,
        seconds: (performance.now() - started) / 1000,
        outcome,
        error,
      });
      return outcome;
    };
    try {
      if (scope.clusterUid) await services.cluster.require(scope.clusterUid);
      const work = steps[step] as (context: Context, input: unknown) => Promise<unknown>;
      const value = await fairShare.run(scope.id.namespace, activity.cancellationSignal, (signal) =>
        work(contextOf(services, scope, signal), input),
      );
      return end({ type: 'done', value });
    } catch (error) {
      if (activity.cancellationSignal.aborted) throw new CancelledFailure('the step was cancelled');
      const problem = problemOf(error);
      return end(
        { ...problem, message: shorten(problem.message, 1500) },
        problem.reason === 'InternalError' ? error : undefined,
      );
    } finally {
      clearInterval(heartbeat);
    }
  }
  const wrapped = (Object.keys(steps) as StepName[]).map((step) => [`kfkeep.${step}`, run.bind(undefined, step)]);
  return { ...Object.fromEntries(wrapped), 'kfkeep.accept': accept.bind(undefined, services) };
}
