import { done, failed, type KubeObject, pending, Plugin, type StepContext, type StepResult } from './api.ts';

interface PodDefaultSpec {
  /** The Profile, whose namespace has the same name. */
  profile?: unknown;
  name?: unknown;
  /** The PodDefault's own `spec`. */
  podDefault?: unknown;
}

const definition = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'poddefaults.kubeflow.org' },
};

const madeBy = 'kfkeep.dev/pod-default-of';

/** Gives a Kubeflow Profile a PodDefault, once the profile controller has made the Profile's namespace. */
export default class PodDefaultPlugin extends Plugin<PodDefaultSpec> {
  readonly kind = 'KfPodDefaultPlugin';
  override readonly recheckInterval = '10m';

  override async after(context: StepContext<PodDefaultSpec>): Promise<StepResult> {
    const { cluster } = context;
    const podDefault = podDefaultOf(context);
    if (!podDefault)
      return failed('its spec needs a profile and a name, both strings, and a podDefault, which is a map');
    const { name, namespace = '' } = podDefault.metadata;
    if (!(await cluster.get(definition))) return pending(`waits for the CRD ${definition.metadata.name}`);
    if (!(await cluster.get({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }))) {
      return pending(`waits for the namespace of Profile ${namespace}`);
    }
    const live = await cluster.get(podDefault);
    if (live && !isSameMaker(live, podDefault))
      return failed(`PodDefault ${namespace}/${name} is someone else's: choose another name`);
    await cluster.apply(podDefault);
    await removeAll(context, context.previousSpecs ?? [], podDefault);
    return done();
  }

  override async cleanUp(context: StepContext<PodDefaultSpec>): Promise<StepResult> {
    await removeAll(context, [...(context.previousSpecs ?? []), context.spec]);
    return done();
  }
}

/** Deletes the PodDefaults that this KfDef made for these specs. */
async function removeAll(
  context: StepContext<PodDefaultSpec>,
  specs: PodDefaultSpec[],
  except?: KubeObject,
): Promise<void> {
  for (const spec of specs) {
    const podDefault = podDefaultOf({ ...context, spec });
    const { name, namespace } = podDefault?.metadata ?? {};
    if (!podDefault || (name === except?.metadata.name && namespace === except?.metadata.namespace)) continue;
    const live = await context.cluster.get(podDefault);
    if (live && isSameMaker(live, podDefault)) await context.cluster.delete(podDefault);
  }
}

function podDefaultOf({
  spec: { profile, name, podDefault },
  kfDef,
}: StepContext<PodDefaultSpec>): KubeObject | undefined {
  if (
    typeof profile !== 'string' ||
    typeof name !== 'string' ||
    !profile ||
    !name ||
    !podDefault ||
    typeof podDefault !== 'object'
  )
    return undefined;
  const metadata = { name, namespace: profile, annotations: { [madeBy]: `${kfDef.namespace}/${kfDef.name}` } };
  return { apiVersion: 'kubeflow.org/v1alpha1', kind: 'PodDefault', metadata, spec: podDefault };
}

function isSameMaker(a: KubeObject, b: KubeObject): boolean {
  return a.metadata.annotations?.[madeBy] === b.metadata.annotations?.[madeBy];
}
