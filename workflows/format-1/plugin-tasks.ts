import type { Problem } from '../../kfdef/problem.ts';
import type { KfDef } from '../../kfdef/schema.ts';
import { finish, hurry, stumble } from './chore.ts';
import { regenerate } from './rollout.ts';
import { type Task, task } from './runner.ts';
import { isActive, type PluginState, scopeOf, type State } from './state.ts';
import type { Hook, PluginUse } from './steps.ts';

/** Starts the steps of the plugins that an update adds or changes. Those that are done and unchanged stay done. */
export function takePlugins(state: State, { spec: { plugins, secrets } }: KfDef): void {
  const uses = plugins.filter(({ kind }, index) => plugins.findIndex((other) => other.kind === kind) === index);
  const current = uses.map(({ kind, spec }): PluginState => {
    const known = state.plugins.find((plugin) => plugin.kind === kind);
    const isSame =
      known?.hooks &&
      !known.isDropped &&
      JSON.stringify([known.spec, known.secrets]) === JSON.stringify([spec, secrets]);
    if (!isSame)
      return {
        kind,
        spec,
        secrets,
        hooks: known?.hooks,
        hasBegun: known?.hasBegun,
        before: { due: 0 },
        after: { due: 0 },
        cleanUp: { due: 0 },
      };
    for (const step of [known.before, known.after]) if (step.problem) hurry(step);
    return known;
  });
  const dropped = state.plugins.filter(
    (plugin) => mayHave(plugin, 'cleanUp') && !uses.some(({ kind }) => kind === plugin.kind),
  );
  state.plugins = [...current, ...dropped.map((plugin) => Object.assign(plugin, { isDropped: true }))];
}

/** The plugins that rendering must take into account, or undefined while one has yet to finish its `before` step. */
export function pluginsForRendering({ plugins }: State): PluginUse[] | undefined {
  const current = plugins.filter(({ isDropped }) => !isDropped);
  if (!current.every(({ before }) => before.isDone)) return undefined;
  return current.filter(({ hooks }) => hooks).map(({ kind, spec, parameters }) => ({ kind, spec, parameters }));
}

/** The step that a plugin has yet to get done, or has found undone since. */
export function openHookOf({ deletion }: State, plugin: PluginState): Hook | undefined {
  const hooks: Hook[] = deletion || plugin.isDropped ? ['cleanUp'] : ['before', 'after'];
  if (deletion?.orphan) return undefined;
  return hooks.find((hook) => mayHave(plugin, hook) && (!plugin[hook].isDone || plugin[hook].problem));
}

function mayHave({ hooks, hasBegun, before }: PluginState, hook: Hook): boolean {
  return hook === 'before' || (hooks ? hooks.includes(hook) : hasBegun === true && !before.isDone);
}

/** Why rendering cannot begin. */
export function pluginObstacle({ plugins }: State): Problem | undefined {
  const plugin = plugins.find(({ before, isDropped }) => !isDropped && !before.isDone && before.problem);
  return (
    plugin?.before.problem && { ...plugin.before.problem, message: `${plugin.kind}: ${plugin.before.problem.message}` }
  );
}

export function pluginTasks(state: State): Task[] {
  const isApplied =
    state.rollout?.hasCommitted && state.installed.every(({ bundle, report }) => bundle && report && !report.missing);
  return state.plugins.flatMap((plugin) => {
    const may: Record<Hook, boolean | undefined> = {
      before: !state.deletion && !plugin.isDropped,
      after:
        !state.deletion && !plugin.isDropped && plugin.before.isDone && plugin.hooks?.includes('after') && isApplied,
      cleanUp: openHookOf(state, plugin) === 'cleanUp' && (state.deletion !== undefined || isApplied),
    };
    return (['before', 'after', 'cleanUp'] as const)
      .filter((hook) => may[hook])
      .map((hook) => pluginTask(state, plugin, hook));
  });
}

function pluginTask(state: State, plugin: PluginState, hook: Hook): Task {
  const { kind, spec, secrets } = plugin;
  const chore = plugin[hook];
  return task({
    step: 'plugin',
    lane: `plugin ${kind}`,
    summary: `${kind}: ${hook}`,
    chore,
    isWanted: () =>
      state.plugins.includes(plugin) && (isActive(state) || (hook === 'cleanUp' && state.deletion?.orphan === false)),
    begin: () => {
      plugin.hasBegun = true;
      return [scopeOf(state, 'latest'), { kind, spec, secrets, hook, isRequired: plugin.hooks !== undefined }];
    },
    end: (outcome) => {
      const ran = outcome.type === 'done' && outcome.value.type === 'ran' ? outcome.value : undefined;
      const problem = outcome.type === 'done' ? ran?.problem : outcome;
      plugin.hooks = ran?.hooks ?? plugin.hooks;
      // No pass will come to try a failed clean-up again.
      if (problem) return stumble(chore, hook === 'cleanUp' ? { retryAfterMs: 0, ...problem } : problem);
      if (hook === 'before') {
        const hasChanged = chore.isDone && JSON.stringify(plugin.parameters) !== JSON.stringify(ran?.parameters);
        plugin.parameters = ran?.parameters;
        if (hasChanged && !state.rollback) regenerate(state);
      }
      finish(chore);
      chore.isDone = true;
      if (hook !== 'cleanUp' && ran?.recheckMs) chore.due = Date.now() + ran.recheckMs;
      if (hook === 'cleanUp' && plugin.isDropped) state.plugins = state.plugins.filter((other) => other !== plugin);
    },
  });
}
