import { failed, pending, type Problem } from '../../kfdef/problem.ts';
import type { ApplicationStatus, Phase } from '../../kfdef/status.ts';
import { Dependencies } from './dependencies.ts';
import { pluginObstacle } from './plugin-tasks.ts';
import { renderProblemOf, reposOf } from './render-tasks.ts';
import { byName, type Installed, isSuspended, type Rendering, type State } from './state.ts';

/** An application's status, with what the conditions need to know of it. */
export interface Standing extends ApplicationStatus {
  isApplied: boolean;
  /** Why it is not Available. `failed` here also covers what only waits for a failure. */
  problem?: Problem;
  /** It is not Available, and something is still being done about that. */
  isPending: boolean;
}

/** Whether status tells of the rollout. If that is held up for a person, it tells of what is installed instead. */
export function showsRollout(state: State): boolean {
  const { rollout } = state;
  if (!rollout || rollout.hasCommitted || state.installed.length === 0) return rollout !== undefined;
  return !rollout.plan && !isSuspended(state);
}

export function standingsOf(state: State): Standing[] {
  const { rollout } = state;
  const dependencies = new Dependencies(state);
  const installed = byName(state.installed);
  const renders = rollout && rollout.toRevision === undefined && showsRollout(state) ? rollout.renders : undefined;
  const names = (renders ?? state.installed).map(({ name }) => name);
  return names.map((name, index) => {
    const [render, application] = [renders?.[index], installed.get(name)];
    const objects = render?.generated?.objects ?? application?.objects ?? 0;
    const isSameBundle = !render?.generated || render.generated.bundle === application?.bundle;
    const applied = isSameBundle && application?.report ? objects - (application.report.missing ?? 0) : 0;
    const [phase, problem, isApplied = false] = state.deletion
      ? (['Deleting'] as Verdict)
      : ((render && ofRender(state, render, application)) ?? ofInstalled(application, dependencies));
    const mayRetry =
      application?.due !== undefined &&
      application.report?.blocker?.type !== 'failed' &&
      application.report?.unhealthy?.type !== 'failed';
    const isPending =
      phase !== 'Available' && (problem?.type !== 'failed' || (phase === 'Failed' && mayRetry && !render?.problem));
    const { reason = '', message = '' } = problem ?? {};
    return {
      name,
      phase,
      reason,
      message,
      objects,
      applied,
      mode: render?.generated?.mode,
      isApplied,
      problem,
      isPending,
    };
  });
}

type Verdict = [phase: Phase, problem?: Problem, isApplied?: boolean];

/** Undefined once the application's part in the rollout is over. */
function ofRender(state: State, render: Rendering, application: Installed | undefined): Verdict | undefined {
  const problem = renderProblemOf(state, render);
  if (problem?.type === 'failed') return ['Failed', problem];
  // A source that is down for a moment takes nothing away from what is installed.
  if (state.rollout?.isQuiet && application?.bundle) return undefined;
  if (isSuspended(state) && !render.isCommitted) return ['Pending'];
  if (!reposOf(state, render.name).every(({ pin }) => pin)) return ['Fetching', problem];
  const obstacle = state.open.problem ?? pluginObstacle(state) ?? state.rollout?.commit.problem;
  if (obstacle && !render.isCommitted) return [obstacle.type === 'failed' ? 'Failed' : 'Waiting', obstacle];
  if (!render.generated) return ['Generating', problem];
  return render.isCommitted ? undefined : ['Pending'];
}

function ofInstalled(application: Installed | undefined, dependencies: Dependencies): Verdict {
  if (!application) return ['Pending'];
  // Only a rollback can go to a revision that it had no part in.
  if (!application.bundle) return ['Available', undefined, true];
  const awaited = dependencies.awaitedBy(application);
  if (awaited.length > 0) {
    const problem = dependencies.isHeldByFailure(application) ? failed : pending;
    return ['Waiting', problem('DependencyNotReady', `waits for ${awaited.slice(0, 5).join(', ')} to be healthy`)];
  }
  const { report, isUnverified } = application;
  const blocker = application.problem ?? report?.blocker;
  if (blocker) return [blocker.type === 'failed' ? 'Failed' : 'Waiting', blocker];
  if (!report || isUnverified) return ['Applying'];
  if (report.unhealthy) return [report.unhealthy.type === 'failed' ? 'Failed' : 'Applied', report.unhealthy, true];
  return ['Available', undefined, true];
}
