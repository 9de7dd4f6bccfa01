import { Sources, type SourceSettings } from '../../engine/sources/sources.ts';
import { Renderer, type RenderRequest } from '../../engine/render/renderer.ts';
import { type Problem, ProblemError } from '../../kfdef/problem.ts';
import { pathsIn, recipesOf } from '../../kfdef/recipe.ts';
import { type KfDef, kfDefSchema } from '../../kfdef/schema.ts';
import { onPath } from '../../sandbox/path.ts';
import { tempDir, writeRepo } from './files.ts';

export function newRenderer(settings: Partial<SourceSettings> = {}) {
  const sources = new Sources({ cacheDir: tempDir('cache'), allowLocal: 'any', ...settings });
  const lookups: boolean[] = [];
  const renderer = new Renderer({
    sources,
    kustomize: onPath('kustomize')[0]!,
    onCacheLookup: (hit) => lookups.push(hit),
  });

  /** Resolves the repos afresh, and renders each application. */
  async function renderAll(kfDef: KfDef, extra: Partial<RenderRequest> = {}, signal?: AbortSignal) {
    const recipes = recipesOf(kfDef);
    const owner = `${kfDef.metadata.namespace}/${kfDef.metadata.name}`;
    const repos: RenderRequest['repos'] = {};
    for (const { name, uri } of kfDef.spec.repos) {
      const request = { name, uri, owner, paths: pathsIn(recipes, name) };
      repos[name] = { request, pin: await sources.resolve(request) };
    }
    const rendered = await Promise.all(
      recipes.map((recipe) => renderer.render({ recipe, repos, owner, ...extra }, signal)),
    );
    return Object.fromEntries(recipes.map(({ application }, index) => [application, rendered[index]!]));
  }
  return { renderAll, lookups };
}

/** A KfDef `demo` in the namespace `team`. Each application is a `kustomizeConfig` with `path` and `name` in it. */
export function kfDefFor(uri: string, applications: Record<string, any>[], spec: object = {}): KfDef {
  return kfDefSchema.parse({
    apiVersion: 'kfdef.apps.kubeflow.org/v1',
    kind: 'KfDef',
    metadata: { name: 'demo', namespace: 'team' },
    spec: {
      repos: [{ name: 'manifests', uri }],
      applications: applications.map(({ name = 'app', path = 'app', dependsOn, ...config }) => ({
        name,
        dependsOn,
        kustomizeConfig: { repoRef: { name: 'manifests', path }, ...config },
      })),
      ...spec,
    },
  });
}

let shared: ReturnType<typeof newRenderer> | undefined;

/** Renders one application, by default at `app`, from a repo of these files. */
export async function render(
  files: Parameters<typeof writeRepo>[0] | string,
  config: Record<string, any> = {},
  extra: Partial<RenderRequest> = {},
) {
  const kfDef = kfDefFor(typeof files === 'string' ? files : writeRepo(files), [config]);
  const rendered = Object.values(await (shared ??= newRenderer()).renderAll(kfDef, extra))[0]!;
  return { ...rendered, objects: rendered.objects as any[] };
}

export async function problemOf(work: Promise<unknown>): Promise<Problem> {
  const error = await work.then(
    () => new Error('expected a problem, but the work succeeded'),
    (thrown) => thrown,
  );
  if (error instanceof ProblemError) return error.problem;
  throw error;
}

export function configMap(name: string, data: object = {}) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data };
}

export function deployment(name: string, container: object = {}) {
  const labels = { app: name };
  const containers = [{ name, image: 'example.com/web:1', ...container }];
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec };
}
