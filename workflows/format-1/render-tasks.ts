import { pathsIn, type Recipe, recipesOf } from '../../kfdef/recipe.ts';
import type { Problem } from '../../kfdef/problem.ts';
import type { KfDef } from '../../kfdef/schema.ts';
import { finish, hurry, putOff, stumble } from './chore.ts';
import { gateOf } from './permissions.ts';
import { pluginsForRendering } from './plugin-tasks.ts';
import { takeProblem } from './recovery.ts';
import { beginRollout, recommit } from './rollout.ts';
import { type Task, task } from './runner.ts';
import {
  byName,
  durationOf,
  type Fetching,
  isActive,
  type Rendering,
  type Rollout,
  scopeOf,
  type State,
} from './state.ts';

/** How long the applications that have rendered wait for the next one to. */
const patienceMs = 15_000;

const recipeCache = new WeakMap<KfDef, Map<string, Recipe>>();

function recipesByName(kfDef: KfDef): Map<string, Recipe> {
  const recipes = recipeCache.get(kfDef) ?? new Map(recipesOf(kfDef).map((recipe) => [recipe.application, recipe]));
  recipeCache.set(kfDef, recipes);
  return recipes;
}

export function reposOf({ update, rollout }: State, application: string): Fetching[] {
  const names =
    update &&
    recipesByName(update.kfDef)
      .get(application)
      ?.repos.map(({ name }) => name);
  return (names ?? []).flatMap((name) => rollout?.repos.find((repo) => repo.name === name) ?? []);
}

/** Why an application has no bundle, be it its own fault or its repo's. */
export function renderProblemOf(state: State, render: Rendering): Problem | undefined {
  return reposOf(state, render.name).find((repo) => repo.problem)?.problem ?? render.problem;
}

export function hasRenderEnded(state: State, render: Rendering): boolean {
  const repos = reposOf(state, render.name);
  const gaveUp = ({ problem, due }: Rendering | Fetching): boolean => problem?.type === 'failed' && due !== 0;
  return render.generated !== undefined || repos.some(gaveUp) || gaveUp(render);
}

/** Fetch each repo, generate each application as soon as its repos are in, and send its Namespaces and CRDs ahead. */
export function renderTasks(state: State): Task[] {
  const { rollout, update } = state;
  if (!rollout || !update) return [];
  const { kfDef } = update;
  const isWanted = (): boolean => state.rollout === rollout && isActive(state);
  const fetches = rollout.repos
    .filter(({ due }) => due !== undefined)
    .flatMap((repo) => fetchTask(state, rollout, kfDef, repo, isWanted));
  if (!state.epoch || !pluginsForRendering(state)) return fetches;
  const ready = rollout.renders.filter(
    (render) => render.due !== undefined && reposOf(state, render.name).every((repo) => repo.pin),
  );
  const toPrepare = rollout.hasCommitted ? [] : rollout.renders.filter((render) => render.prepare.due !== undefined);
  return [
    ...fetches,
    ...ready.flatMap((render) => generateTask(state, rollout, kfDef, render, isWanted)),
    ...toPrepare.flatMap((render) => prepareTask(state, render, isWanted)),
  ];
}

function fetchTask(state: State, rollout: Rollout, kfDef: KfDef, fetching: Fetching, isWanted: () => boolean): Task[] {
  const repo = kfDef.spec.repos.find(({ name }) => name === fetching.name);
  if (!repo) return [];
  return [
    task({
      step: 'fetch',
      lane: `fetch ${rollout.sequence} ${repo.name}`,
      summary: `fetch ${repo.name}`,
      chore: fetching,
      isWanted,
      begin: () => [scopeOf(state, 'latest'), { repo, paths: pathsIn([...recipesByName(kfDef).values()], repo.name) }],
      end: (outcome) => {
        if (outcome.type !== 'done') return stumble(fetching, outcome);
        finish(fetching);
        fetching.pin = outcome.value;
        if (rollout.patientUntil !== undefined) extendPatience(state, rollout);
      },
    }),
  ];
}

function generateTask(
  state: State,
  rollout: Rollout,
  kfDef: KfDef,
  render: Rendering,
  isWanted: () => boolean,
): Task[] {
  const recipe = recipesByName(kfDef).get(render.name);
  const { epoch } = state;
  if (!recipe) return [];
  return [
    task({
      step: 'generate',
      lane: `generate ${rollout.sequence} ${render.name}`,
      summary: `generate ${render.name}`,
      chore: render,
      isWanted,
      begin: () => {
        const pins = reposOf(state, render.name).flatMap(({ pin }) => pin ?? []);
        return [
          scopeOf(state, 'latest'),
          {
            recipe,
            pins,
            remotes: rollout.remotes,
            substituteFrom: kfDef.spec.substituteFrom,
            plugins: pluginsForRendering(state),
          },
        ];
      },
      end: (outcome) => {
        if (state.rollout !== rollout) return;
        if (outcome.type !== 'done') {
          if (outcome.reason === 'SourceChanged') return startAgain(state, rollout);
          // The workflow holds a problem for each application, so the more there are, the less each may say.
          const message = outcome.message.slice(0, Math.max(200, Math.floor(60_000 / rollout.renders.length)));
          return takeProblem(state, render, { ...outcome, message }, epoch);
        }
        const { remotes, kustomizeVersion, ...generated } = outcome.value;
        finish(render);
        render.generated = {
          ...generated,
          warnings: generated.warnings.slice(0, rollout.renders.length > 100 ? 1 : undefined),
        };
        render.isCommitted = false;
        rollout.remotes = { ...remotes, ...rollout.remotes };
        state.kustomizeVersion = kustomizeVersion;
        extendPatience(state, rollout);
        recommit(state);
        if (mayPrepare(state, rollout, kfDef, render)) hurry(render.prepare);
      },
    }),
  ];
}

function extendPatience(state: State, rollout: Rollout): void {
  // Once it has run out, each straggler is committed as it comes.
  if (rollout.hasCommitted && rollout.patientUntil !== undefined) return;
  rollout.patientUntil = Date.now() + Math.min(patienceMs, durationOf(state, 'timeout') / 2);
}

/** A worker with an empty disk found that a source no longer gives what was pinned. */
function startAgain(state: State, rollout: Rollout): void {
  const setbacks = Math.max(0, ...rollout.repos.map((repo) => repo.setbacks ?? 0), rollout.commit.setbacks ?? 0);
  const next = beginRollout(state, rollout.cause, { isQuiet: rollout.isQuiet });
  // A source that differs at every request must not make this spin.
  next.commit.setbacks = setbacks + 1;
  for (const repo of next.repos) {
    Object.assign(repo, { due: undefined, setbacks });
    putOff(repo, 0, 100);
  }
}

function mayPrepare(state: State, rollout: Rollout, { spec }: KfDef, { name, generated }: Rendering): boolean {
  return (
    generated?.hasContainers === true &&
    generated.bundle !== byName(state.installed).get(name)?.bundle &&
    gateOf(state) === 'never' &&
    spec.applications.every((application) => application.name !== name || application.dependsOn.length === 0) &&
    rollout.renders.some((other) => !hasRenderEnded(state, other))
  );
}

function prepareTask(state: State, { name, generated, prepare }: Rendering, isWanted: () => boolean): Task[] {
  const { epoch } = state;
  if (!generated || !epoch) return [];
  return [
    task({
      step: 'prepare',
      lane: `apply ${name}`,
      summary: `create the Namespaces and CRDs of ${name}`,
      chore: prepare,
      isWanted,
      begin: () => [scopeOf(state, 'latest'), { epoch, application: name, bundle: generated.bundle }],
      // The application's apply does whatever is left, and reports what stands in the way.
      end: () => undefined,
    }),
  ];
}
