import { failed, type Problem } from '../../kfdef/problem.ts';
import { pathsIn, type Recipe, recipesOf } from '../../kfdef/recipe.ts';
import type { KfDef, Repo } from '../../kfdef/schema.ts';
import type { Pin } from '../../kfdef/source.ts';
import { type Context, inParallel } from '../context.ts';
import { problemOf } from '../objects/failures.ts';
import { fetch } from '../plan/fetch.ts';
import { render } from '../sync/generate.ts';
import type { PluginUse } from '../sync/plugin.ts';
import type { Bundle } from '../objects/bundle.ts';
import type { Installed } from './installed.ts';

export interface Proposed {
  name: string;
  /** As in a real apply, the installed one stands in for one that did not render. */
  bundle?: Bundle;
  problem?: Problem;
  warnings: string[];
}

/** Resolves the repos afresh, and renders each application in memory. */
export function renderAll(
  context: Context,
  kfDef: KfDef,
  plugins: PluginUse[],
  installed: Installed,
): Promise<Proposed[]> {
  const { substituteFrom, allowEmpty } = kfDef.spec;
  const recipes = recipesOf(kfDef);
  const fetches = new Map<string, Promise<Pin>>();
  const pinOf = (repo: Repo): Promise<Pin> => {
    const pin = fetches.get(repo.name) ?? fetch(context, { repo, paths: pathsIn(recipes, repo.name) });
    fetches.set(repo.name, pin);
    return pin;
  };
  let remotes: Record<string, Pin> = {};

  return inParallel(recipes, async (recipe: Recipe): Promise<Proposed> => {
    const name = recipe.application;
    const last = installed.bundles.find((candidate) => candidate.name === name)?.bundle;
    try {
      const pins = await Promise.all(recipe.repos.map(pinOf));
      const rendered = await render(context, { recipe, pins, remotes, substituteFrom, plugins });
      const { objects, sensitive, mode, warnings } = rendered;
      remotes = { ...rendered.remotes, ...remotes };
      const had = installed.record.applications.find((application) => application.name === name)?.objects ?? 0;
      if (objects.length > 0 || had === 0 || allowEmpty)
        return { name, bundle: { objects, sensitive, mode }, warnings };
      const message = `it had ${had} objects and now renders none: set spec.allowEmpty, or remove the application`;
      return { name, bundle: last, problem: failed('Empty', message), warnings };
    } catch (error) {
      context.signal.throwIfAborted();
      return { name, bundle: last, problem: problemOf(error), warnings: [] };
    }
  });
}
