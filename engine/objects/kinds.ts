import { kindKey, type ObjectRef } from '../../kube/object.ts';

/** What an object is for, which decides when it is applied and when it is removed. */
export type Role = 'namespace' | 'definition' | 'support' | 'workload' | 'interceptor' | 'custom';

const podTemplatePaths: Record<string, string> = {
  '/Pod': '',
  '/ReplicationController': 'spec.template',
  'apps/Deployment': 'spec.template',
  'apps/StatefulSet': 'spec.template',
  'apps/DaemonSet': 'spec.template',
  'apps/ReplicaSet': 'spec.template',
  'extensions/Deployment': 'spec.template',
  'extensions/DaemonSet': 'spec.template',
  'extensions/ReplicaSet': 'spec.template',
  'batch/Job': 'spec.template',
  'batch/CronJob': 'spec.jobTemplate.spec.template',
};

const roles: Record<string, Role> = {
  '/Namespace': 'namespace',
  'apiextensions.k8s.io/CustomResourceDefinition': 'definition',
  'admissionregistration.k8s.io/MutatingWebhookConfiguration': 'interceptor',
  'admissionregistration.k8s.io/ValidatingWebhookConfiguration': 'interceptor',
  'admissionregistration.k8s.io/ValidatingAdmissionPolicyBinding': 'interceptor',
  'apiregistration.k8s.io/APIService': 'interceptor',
};

/** Groups with a dot in their name that Kubernetes itself serves. Others under `k8s.io`, such as Gateway's, are CRDs. */
const builtInGroups = new Set(
  [
    'admissionregistration',
    'apiextensions',
    'apiregistration',
    'certificates',
    'coordination',
    'discovery',
    'events',
    'flowcontrol.apiserver',
    'networking',
    'node',
    'rbac.authorization',
    'resource',
    'scheduling',
    'storage',
  ].map((name) => `${name}.k8s.io`),
);

type Kind = Pick<ObjectRef, 'group' | 'kind'>;

export function roleOf(kind: Kind): Role {
  if (podTemplatePathOf(kind) !== undefined) return 'workload';
  return roles[kindKey(kind)] ?? (kind.group.includes('.') && !builtInGroups.has(kind.group) ? 'custom' : 'support');
}

export function podTemplatePathOf(kind: Kind): string | undefined {
  return podTemplatePaths[kindKey(kind)];
}

/** Namespaces and CRDs: other objects live in them, and go when they go. */
export function isContainer(kind: Kind): boolean {
  return roleOf(kind) === 'namespace' || roleOf(kind) === 'definition';
}

export function isVolume(kind: Kind): boolean {
  return ['/PersistentVolumeClaim', '/PersistentVolume'].includes(kindKey(kind));
}

export function isJob(kind: Kind): boolean {
  return kindKey(kind) === 'batch/Job';
}
