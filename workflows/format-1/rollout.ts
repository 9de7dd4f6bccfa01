import { recipesOf } from '../../kfdef/recipe.ts';
import { hurry } from './chore.ts';
import { byName, nextStamp, type Rollout, type State } from './state.ts';

/** Replaces the rollout with one that resolves the latest KfDef's sources afresh. */
export function beginRollout(state: State, cause: string, { isQuiet = false } = {}): Rollout {
  const recipes = state.update ? recipesOf(state.update.kfDef) : [];
  const repoNames = new Set(recipes.flatMap((recipe) => recipe.repos.map(({ name }) => name)));
  // What was wrong stays in status until a quiet rollout knows better.
  const [repos, renders] = [state.rollout?.repos, state.rollout?.renders].map((old) => byName((isQuiet && old) || []));
  const rollout = replaceRollout(state, cause, isQuiet);
  rollout.repos = [...repoNames].map((name) => ({ name, due: 0, problem: repos?.get(name)?.problem }));
  rollout.renders = recipes.map(({ application: name }) => ({
    name,
    due: 0,
    problem: renders?.get(name)?.problem,
    prepare: {},
  }));
  delete state.rollback;
  return rollout;
}

export function beginRollback(state: State, to: number, automatic: boolean, message: string): void {
  const from = state.history.at(-1)?.revision ?? 0;
  replaceRollout(state, `${automatic ? 'automatic ' : ''}rollback to revision ${to}`, false).toRevision = to;
  state.rollback = { from, to, automatic, message };
}

function replaceRollout(state: State, cause: string, isQuiet: boolean): Rollout {
  if (!isQuiet) {
    state.attempt++;
    delete state.pendingSince;
  }
  delete state.nextFetchAt;
  const { sequence } = nextStamp(state);
  return (state.rollout = {
    sequence,
    cause,
    isQuiet,
    repos: [],
    renders: [],
    remotes: {},
    commit: { due: 0 },
    hasNews: true,
  });
}

/** Has the record told again what this rollout wants. */
export function recommit({ rollout }: State): void {
  if (!rollout) return;
  rollout.hasNews = true;
  hurry(rollout.commit);
}

/** Renders again from the same pins, because what was stored is gone. */
export function regenerate(state: State): void {
  for (const render of state.rollout?.renders ?? []) {
    if (render.generated) hurry(render);
    delete render.generated;
  }
  delete state.rollout?.patientUntil;
  recommit(state);
}
