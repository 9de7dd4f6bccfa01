import { commitTask, isReadyToCommit, openTask } from './commit-tasks.ts';
import { keepTasks } from './keep-tasks.ts';
import { pluginTasks } from './plugin-tasks.ts';
import { renderTasks } from './render-tasks.ts';
import type { Runner, Task } from './runner.ts';
import { isActive, type State } from './state.ts';
import { teardownTask } from './teardown-task.ts';

/** The steps that the state calls for, now or after a backoff. */
export function agendaOf(state: State, runner: Runner): Task[] {
  const { deletion, rollout, update, epoch } = state;
  if (deletion) {
    if (!runner.isIdle || deletion.isDone) return [];
    const cleanUps = pluginTasks(state);
    return cleanUps.length > 0 && deletion.isCleared ? cleanUps : [teardownTask(state, deletion, cleanUps.length > 0)];
  }
  if (!isActive(state) || !rollout || !update) return [];
  if (!epoch) return [openTask(state), ...renderTasks(state)];

  const commits = isReadyToCommit(state, runner) ? [commitTask(state, runner, rollout, update.kfDef)] : [];
  // What the record wants is about to change, so nothing starts on what it wants now.
  const isCommitting = runner.isRunning('commit') || (commits.length > 0 && runner.isBusy(rollout.commit));
  // A record that an earlier workflow left is not acted on before this one has said what it wants.
  const isOurs = state.policy !== undefined || rollout.plan !== undefined;
  return [
    ...commits,
    ...pluginTasks(state),
    ...renderTasks(state),
    ...(isOurs && !isCommitting ? keepTasks(state, runner, epoch) : []),
  ];
}
