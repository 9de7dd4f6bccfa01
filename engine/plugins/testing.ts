import type { PluginHook } from '../../kfdef/intent.ts';
import { failed } from '../../kfdef/problem.ts';
import { groupOf, keyOf, type KubeObject } from '../../kube/object.ts';
import type { Cluster, ObjectName, Plugin, StepContext, StepResult } from './api.ts';
import { runHook } from './run.ts';

export interface HarnessOptions<Spec> {
  spec: Spec;
  /** The specs that `spec` has replaced. */
  previousSpecs?: Spec[];
  /** What the cluster holds at the start. */
  objects?: KubeObject[];
  /** The values of `spec.secrets`, by name. */
  secrets?: Record<string, string>;
}

export interface Harness extends Record<PluginHook, () => Promise<StepResult>> {
  /** In memory. It validates nothing, knows no scopes or defaults, and an apply replaces the whole object. */
  cluster: Cluster;
  transform(objects: KubeObject[], application: string): KubeObject[];
}

/** Runs a plugin's steps as a worker would, for the KfDef `kubeflow/test`, with no cluster and no Temporal. */
export function testPlugin<Spec>(
  plugin: Plugin<Spec>,
  { spec, previousSpecs = [], objects = [], secrets = {} }: HarnessOptions<Spec>,
): Harness {
  const kfDef = { cluster: 'default', namespace: 'kubeflow', name: 'test' };
  const keyFor = ({ apiVersion, kind, metadata: { name, namespace = kfDef.namespace } }: ObjectName): string =>
    keyOf({ group: groupOf(apiVersion), kind, namespace, name });
  const stored = new Map(objects.map((object) => [keyFor(object), structuredClone(object)]));
  const cluster: Cluster = {
    get: async (name) => structuredClone(stored.get(keyFor(name))),
    apply: async (object) => void stored.set(keyFor(object), structuredClone(object)),
    delete: async (name) => void stored.delete(keyFor(name)),
  };
  const specs = { spec, previousSpecs } as Pick<StepContext, 'spec' | 'previousSpecs'>;
  const context = { kfDef, ...specs, cluster, signal: new AbortController().signal };
  const run = (hook: PluginHook) => (): Promise<StepResult> =>
    runHook(
      plugin as Plugin,
      hook,
      context,
      (name) => secrets[name] ?? failed('PluginFailed', `no secret "${name}" was given`),
    );
  return {
    cluster,
    before: run('before'),
    after: run('after'),
    cleanUp: run('cleanUp'),
    transform: (rendered, application) =>
      plugin.transform?.(structuredClone(rendered), { kfDef, spec, application }) ?? rendered,
  };
}
