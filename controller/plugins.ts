// Tracks each configuration of a plugin from the KfDef that first names it until what it made has been handed on to the
// next configuration, or cleaned up.
import type { KfDefKey, PluginHook, SavedPlugin } from '../kfdef/intent.ts';
import type { Spec } from '../kfdef/schema.ts';
import type { PluginUse } from '../kfdef/steps.ts';
import { ready } from './retry.ts';
import { nextId, type PluginState, specOf, type State } from './state.ts';

/** Past this, the oldest of a plugin's previous configurations are forgotten. The latest never is. */
const mostPreviousChars = 64 * 1024;

type Holder = { kfDef: KfDefKey } | undefined;

export function configOf(config: string): Pick<Spec, 'secrets'> & Pick<PluginUse, 'spec'> {
  return JSON.parse(config);
}

/** The first entry of each kind counts. */
export function entriesOf(spec: Spec | undefined): Pick<SavedPlugin, 'kind' | 'config'>[] {
  return (spec?.plugins ?? [])
    .filter(({ kind }, index, all) => all.findIndex((other) => other.kind === kind) === index)
    .map((entry) => ({ kind: entry.kind, config: JSON.stringify({ spec: entry.spec, secrets: spec?.secrets }) }));
}

/** The plugins of the candidate's KfDef or of the committed one. */
export function pluginsOf(state: State, holder: Holder): PluginState[] {
  return entriesOf(specOf(state, holder)).flatMap(
    ({ kind, config }) => state.plugins.find((plugin) => plugin.kind === kind && plugin.config === config) ?? [],
  );
}

/** Those that a worker serves, with the parameters that their `before` steps gave. */
export function pluginUsesOf(state: State, holder: Holder): PluginUse[] {
  return pluginsOf(state, holder)
    .filter(({ hooks }) => hooks)
    .map(({ kind, config, parameters }) => ({ kind, spec: configOf(config).spec, parameters }));
}

export function pluginFrom(saved: SavedPlugin): PluginState {
  const retryOf = (hook: PluginHook): PluginState[PluginHook] =>
    !saved.done.includes(hook) || saved.recheckMs ? ready() : {};
  return { ...saved, before: retryOf('before'), after: retryOf('after'), cleanUp: ready() };
}

export function runAgain(plugin: PluginState, ...hooks: PluginHook[]): void {
  plugin.done = plugin.done.filter((hook) => !hooks.includes(hook));
  for (const hook of hooks) plugin[hook].next = { type: 'ready' };
}

/** The step that removes what earlier configurations have left. */
export function lastHookOf({ hooks }: PluginState): PluginHook {
  return hooks?.includes('after') ? 'after' : 'before';
}

/** A plugin whose first step never answered may have a clean-up, for all that is known. */
export function needsCleanUp({ hooks, hasBegun, done, previousConfigs }: PluginState): boolean {
  const mayHaveHook = hooks ? hooks.includes('cleanUp') : !done.includes('before');
  return (hasBegun === true || previousConfigs.length > 0) && mayHaveHook && !done.includes('cleanUp');
}

/** The steps that a plugin should get done, in order, given who wants it. */
export function hooksFor(state: State): (plugin: PluginState) => PluginHook[] {
  const { current, candidate, deletion } = state;
  const [committed, proposed] = [pluginsOf(state, current.commit), pluginsOf(state, candidate)];
  return (plugin) => {
    const cleanUp: PluginHook[] = needsCleanUp(plugin) ? ['cleanUp'] : [];
    if (deletion) return deletion.orphan ? [] : cleanUp;
    if (committed.includes(plugin) && !state.kfDefs[current.commit?.kfDef ?? '']?.isInferred)
      return plugin.hooks?.includes('after') ? ['before', 'after'] : ['before'];
    if (proposed.includes(plugin)) return ['before'];
    return [...committed, ...proposed].some(({ kind }) => kind === plugin.kind) ? [] : cleanUp;
  };
}

/** Adds the configurations that a KfDef names, and retires those that none does. */
export function syncPlugins(state: State): void {
  if (state.deletion) return;
  for (const spec of [specOf(state, state.candidate), specOf(state, state.current.commit)]) {
    for (const { kind, config } of entriesOf(spec)) {
      const ofKind = state.plugins.filter((plugin) => plugin.kind === kind);
      let plugin = ofKind.find((other) => other.config === config);
      if (!plugin) {
        plugin = pluginFrom({
          id: nextId(state),
          kind,
          config,
          hooks: ofKind.at(-1)?.hooks,
          done: [],
          previousConfigs: [],
        });
        state.plugins.push(plugin);
      }
      plugin.serviceAccountName = spec?.serviceAccountName;
    }
  }
  const committed = pluginsOf(state, state.current.commit);
  const wanted = [...committed, ...pluginsOf(state, state.candidate)];
  state.plugins = state.plugins.filter((plugin, index, all) => {
    if (wanted.includes(plugin) || [plugin.before, plugin.after, plugin.cleanUp].some((it) => it.isRunning))
      return true;
    const successor = committed.find(({ kind }) => kind === plugin.kind);
    if (!successor) return needsCleanUp(plugin) || (!!plugin.hasBegun && wanted.some((it) => it.kind === plugin.kind));
    const configs = [...successor.previousConfigs, ...plugin.previousConfigs];
    if (plugin.hasBegun) configs.push(plugin.config);
    const previous = [...new Set(configs)].filter((config) => config !== successor.config);
    while (previous.length > 1 && previous.join('').length > mostPreviousChars) previous.shift();
    successor.previousConfigs = previous;
    // The `before` step of a dropped update has run since the successor's, which must now undo it.
    if (plugin.hasBegun && index > all.indexOf(successor)) runAgain(successor, 'before');
    if (previous.length > 0) runAgain(successor, lastHookOf(successor));
    return false;
  });
}
