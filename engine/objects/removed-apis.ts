import { failed, pending, type Problem } from '../../kfdef/problem.ts';
import type { KubeObject } from '../../kube/object.ts';

/** The version, the release that removed it, its successor, and the kinds if it was not all of them. */
const removals: [apiVersion: string, release: string, successor: string, kinds?: string][] = [
  ['extensions/v1beta1', '1.16', 'apps/v1', 'Deployment DaemonSet ReplicaSet'],
  ['extensions/v1beta1', '1.16', 'networking.k8s.io/v1', 'NetworkPolicy'],
  ['extensions/v1beta1', '1.16', 'Pod Security Admission', 'PodSecurityPolicy'],
  ['extensions/v1beta1', '1.22', 'networking.k8s.io/v1', 'Ingress'],
  ['apps/v1beta1', '1.16', 'apps/v1'],
  ['apps/v1beta2', '1.16', 'apps/v1'],
  [
    'admissionregistration.k8s.io/v1beta1',
    '1.22',
    'admissionregistration.k8s.io/v1',
    'MutatingWebhookConfiguration ValidatingWebhookConfiguration',
  ],
  ['apiextensions.k8s.io/v1beta1', '1.22', 'apiextensions.k8s.io/v1'],
  ['apiregistration.k8s.io/v1beta1', '1.22', 'apiregistration.k8s.io/v1'],
  ['certificates.k8s.io/v1beta1', '1.22', 'certificates.k8s.io/v1', 'CertificateSigningRequest'],
  ['coordination.k8s.io/v1beta1', '1.22', 'coordination.k8s.io/v1', 'Lease'],
  ['networking.k8s.io/v1beta1', '1.22', 'networking.k8s.io/v1', 'Ingress IngressClass'],
  ['rbac.authorization.k8s.io/v1beta1', '1.22', 'rbac.authorization.k8s.io/v1'],
  ['scheduling.k8s.io/v1beta1', '1.22', 'scheduling.k8s.io/v1', 'PriorityClass'],
  ['storage.k8s.io/v1beta1', '1.22', 'storage.k8s.io/v1', 'CSIDriver CSINode StorageClass VolumeAttachment'],
  ['batch/v1beta1', '1.25', 'batch/v1'],
  ['discovery.k8s.io/v1beta1', '1.25', 'discovery.k8s.io/v1'],
  ['events.k8s.io/v1beta1', '1.25', 'events.k8s.io/v1'],
  ['autoscaling/v2beta1', '1.25', 'autoscaling/v2'],
  ['policy/v1beta1', '1.25', 'policy/v1', 'PodDisruptionBudget'],
  ['policy/v1beta1', '1.25', 'Pod Security Admission', 'PodSecurityPolicy'],
  ['node.k8s.io/v1beta1', '1.25', 'node.k8s.io/v1'],
  ['autoscaling/v2beta2', '1.26', 'autoscaling/v2'],
  ['flowcontrol.apiserver.k8s.io/v1beta1', '1.26', 'flowcontrol.apiserver.k8s.io/v1'],
  ['storage.k8s.io/v1beta1', '1.27', 'storage.k8s.io/v1', 'CSIStorageCapacity'],
  ['flowcontrol.apiserver.k8s.io/v1beta2', '1.29', 'flowcontrol.apiserver.k8s.io/v1'],
  ['flowcontrol.apiserver.k8s.io/v1beta3', '1.32', 'flowcontrol.apiserver.k8s.io/v1'],
];

/** Why an object cannot be applied to a cluster that does not serve its kind in its version. */
export function notServed({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): Problem {
  const removal = removals.find(
    ([version, , , kinds]) => version === apiVersion && (kinds?.split(' ').includes(kind) ?? true),
  );
  if (!removal)
    return pending('UnknownKind', `the cluster does not serve ${kind} in ${apiVersion}; is its CRD installed?`);
  const [, release, successor] = removal;
  return failed(
    'RemovedApi',
    `${kind} in ${apiVersion} was removed in Kubernetes ${release}; its successor is ${successor}`,
  );
}
