import { field, isMap, type KubeObject, listAt, type Metadata, kindKey, refOf } from '../../kube/object.ts';
import { isOurLabel } from './ownership/marks.ts';

type Cleaner = (manifest: KubeObject) => KubeObject;

const cleanWebhooks: Cleaner = (manifest) => {
  const copy = structuredClone(manifest);
  for (const webhook of listAt(copy, 'webhooks')) dropDummyCa(webhook.clientConfig);
  return copy;
};

/** By kind, how to drop or rewrite the fields that kfkeep must not own as they were rendered. */
const cleaners: Record<string, Cleaner> = {
  '/Secret': ({ stringData, ...secret }) => {
    // The server folds stringData too, but then no manager owns the keys, and a dropped one would stay.
    if (!isMap(stringData)) return secret;
    const entries = Object.entries(stringData).map(([key, value]) => [key, value ?? ''] as const);
    if (entries.some(([, value]) => typeof value !== 'string')) return { ...secret, stringData };
    const folded = entries.map(([key, value]) => [key, Buffer.from(value as string).toString('base64')]);
    return { ...secret, data: { ...(isMap(secret.data) ? secret.data : {}), ...Object.fromEntries(folded) } };
  },
  'rbac.authorization.k8s.io/ClusterRole': (role) => (role.aggregationRule ? { ...role, rules: undefined } : role),
  'admissionregistration.k8s.io/MutatingWebhookConfiguration': cleanWebhooks,
  'admissionregistration.k8s.io/ValidatingWebhookConfiguration': cleanWebhooks,
  'apiregistration.k8s.io/APIService': (service) => {
    const copy = structuredClone(service);
    dropDummyCa(copy.spec);
    return copy;
  },
  'apiextensions.k8s.io/CustomResourceDefinition': (crd) => {
    if (!isMap(crd.spec) || !crd.spec.conversion) return crd;
    const conversion = structuredClone(crd.spec.conversion);
    dropDummyCa(field(conversion, 'webhook.clientConfig') ?? field(conversion, 'webhookClientConfig'));
    return { ...crd, spec: { ...crd.spec, conversion } };
  },
};

/** A placeholder such as `Cg==` stands where a controller will inject the real certificate. */
function dropDummyCa(clientConfig: unknown): void {
  if (!isMap(clientConfig)) return;
  const text = typeof clientConfig.caBundle === 'string' ? Buffer.from(clientConfig.caBundle, 'base64').toString() : '';
  if (!text.includes('-----BEGIN')) delete clientConfig.caBundle;
}

const serverFields = ['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'selfLink'];

/**
 * A rendered object as it is to be applied, without its mark. The rendered one is not changed.
 * @param namespace undefined for a cluster-scoped object
 */
export function manifestOf({ status: _status, ...rendered }: KubeObject, namespace: string | undefined): KubeObject {
  const kept = Object.entries(rendered.metadata).filter(([key]) => !serverFields.includes(key));
  const metadata = { ...Object.fromEntries(kept), namespace } as Metadata;
  if (isMap(metadata.labels)) {
    // Manifests exported from a cluster carry marks, and a hostile one could forge them.
    metadata.labels = Object.fromEntries(Object.entries(metadata.labels).filter(([key]) => !isOurLabel(key)));
  }
  const manifest = { ...rendered, metadata };
  return cleaners[kindKey(refOf(manifest))]?.(manifest) ?? manifest;
}
