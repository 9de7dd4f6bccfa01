import type { Problem } from '../../../kfdef/problem.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { type LabelSelector, selectorQuery } from '../../../kube/label-selector.ts';
import { field, type KubeObject } from '../../../kube/object.ts';
import { pods, type Resource } from '../../../kube/resource.ts';
import { roleOf } from '../kinds.ts';
import { podLabelsOf } from '../pod-template.ts';
import type { Item } from '../wanted.ts';
import { causeOf } from './pod-cause.ts';
import type { HealthRules } from './rules.ts';

const storageClasses: Resource = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  plural: 'storageclasses',
  namespaced: false,
};

/** Why a live object is not healthy, or null if it is. */
export async function assess(
  { health, kube }: { health: HealthRules; kube: KubeClient },
  object: KubeObject,
): Promise<Problem | null> {
  const problem = health.check(object);
  const name = field<string>(object, 'spec.storageClassName');
  if (problem?.reason !== 'Unbound' || !name) return problem ?? null;
  const storageClass = await kube.get({ resource: storageClasses, name });
  return storageClass?.volumeBindingMode === 'WaitForFirstConsumer' ? null : problem;
}

/** A workload's problem, with the cause that its pods give. */
export async function withPodCause(client: KubeClient, { ref, manifest }: Item, problem: Problem): Promise<Problem> {
  if (roleOf(ref) !== 'workload' || problem.reason === 'NotObserved') return problem;
  const declared = field<LabelSelector>(manifest, 'spec.selector');
  const matchLabels = ref.kind === 'Job' ? { 'job-name': ref.name } : podLabelsOf(manifest);
  const selector = declared?.matchLabels || declared?.matchExpressions ? declared : { matchLabels };
  const options =
    ref.kind === 'Pod' ? { fieldSelector: `metadata.name=${ref.name}` } : { labelSelector: selectorQuery(selector) };
  // The cause only adds to a problem that is reported anyway, and a tenant's account may not see pods.
  const found = await client.list({ resource: pods, namespace: ref.namespace }, options).catch(() => []);
  const cause = found
    .filter((pod) => !pod.metadata.deletionTimestamp)
    .map(causeOf)
    .find(Boolean);
  return cause ? { ...problem, message: `${problem.message}: ${cause}` } : problem;
}
