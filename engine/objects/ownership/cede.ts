import type { Spec } from '../../../kfdef/schema.ts';
import { field, isMap, kindKey, type KubeObject, listAt, type ManagedFields, refOf } from '../../../kube/object.ts';
import { isHandTool, otherManagers, owns } from './managers.ts';

const webhookFields = ['clientConfig.caBundle', 'clientConfig.service.path', 'rules', 'namespaceSelector'];

/** Fields that are a controller's once it has written them. `webhooks[]` stands for each webhook. */
const cededFields: Record<string, string[]> = {
  'admissionregistration.k8s.io/MutatingWebhookConfiguration': webhookFields.map((path) => `webhooks[].${path}`),
  'admissionregistration.k8s.io/ValidatingWebhookConfiguration': [...webhookFields, 'failurePolicy'].map(
    (path) => `webhooks[].${path}`,
  ),
  'apiregistration.k8s.io/APIService': ['spec.caBundle'],
  'apiextensions.k8s.io/CustomResourceDefinition': [
    'spec.conversion.webhook.clientConfig.caBundle',
    'spec.conversion.webhookClientConfig.caBundle',
  ],
};

function isAutoscaler({ manager = '', subresource }: ManagedFields): boolean {
  return subresource === 'scale' || /^kube-controller-manager$|autoscal|^hpa|^keda/i.test(manager);
}

/** Leaves out of a manifest, in place, the fields that controllers have taken on the live object. */
export function cedeToControllers(manifest: KubeObject, live: KubeObject): void {
  const controllers = otherManagers(live).filter((entry) => !isHandTool(entry.manager));
  const cede = (root: unknown, prefix: string[], path: string, owners = controllers): void => {
    const names = path.split('.');
    const last = names.at(-1) ?? '';
    const parent = names.length > 1 ? field(root, names.slice(0, -1).join('.')) : root;
    const steps = [...prefix, ...names.map((name) => `f:${name}`)];
    if (isMap(parent) && owners.some((entry) => owns(entry, steps))) delete parent[last];
  };
  cede(manifest, [], 'spec.replicas', controllers.filter(isAutoscaler));
  for (const path of cededFields[kindKey(refOf(manifest))] ?? []) {
    const [, inWebhook] = path.split('[].');
    if (!inWebhook) cede(manifest, [], path);
    for (const webhook of inWebhook ? listAt(manifest, 'webhooks') : []) {
      // A controller may make a webhook stricter, as Istio does once it is up, and never more lenient.
      const liveWebhook = listAt(live, 'webhooks').find(({ name }) => name === webhook.name);
      if (inWebhook === 'failurePolicy' && liveWebhook?.failurePolicy !== 'Fail') continue;
      cede(webhook, ['f:webhooks', `k:${JSON.stringify({ name: webhook.name })}`], inWebhook ?? '');
    }
  }
}

/** The JSON pointers of `spec.ignore` that concern an object. */
export function ignoredPaths(ignore: Spec['ignore'], manifest: KubeObject): string[] {
  const actual = { ...refOf(manifest), version: manifest.apiVersion.split('/').at(-1) ?? '' };
  const matches = ([name, pattern]: [string, string | undefined]): boolean =>
    !pattern || isMatch(pattern, actual[name as keyof typeof actual]);
  return ignore.filter(({ target = {} }) => Object.entries(target).every(matches)).flatMap(({ paths }) => paths);
}

/** Only `.*` and `|` have meaning. A full regular expression from one tenant could stall the worker of all. */
function isMatch(pattern: string, text: string): boolean {
  return pattern.split('|').some((choice) => {
    const [first = '', ...rest] = choice.split('.*');
    const last = rest.pop();
    if (last === undefined) return text === first;
    let at = text.startsWith(first) ? first.length : -1;
    for (const part of rest) at = at < 0 || !text.includes(part, at) ? -1 : text.indexOf(part, at) + part.length;
    return at >= 0 && text.slice(at).endsWith(last);
  });
}

/** Gives an ignored field its live value, in place. Leaving it out would delete it where we are its only owner. */
export function keepLiveValue(manifest: KubeObject, live: KubeObject, pointer: string): void {
  const steps = pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
  const child = (parent: unknown, step: string): unknown =>
    typeof parent === 'object' && parent !== null && Object.hasOwn(parent, step)
      ? Reflect.get(parent, step)
      : undefined;
  const parent = steps.slice(0, -1).reduce(child, manifest);
  const last = steps.at(-1) ?? '';
  if (child(parent, last) === undefined) return;
  const value = steps.reduce(child, live);
  if (value !== undefined) Reflect.set(parent as object, last, value);
  else if (Array.isArray(parent)) parent.splice(Number(last), 1);
  else Reflect.deleteProperty(parent as object, last);
}
