import { hasCode } from '../../kube/errors.ts';
import type { KubeObject } from '../../kube/object.ts';
import { namespaces } from '../../kube/resource.ts';
import type { Context } from '../context.ts';
import { kfctlNamespaceLabels, namespaceKey, type Wanted } from '../objects/wanted.ts';

/**
 * Creates the KfDef's namespace unless an application renders it. It gets no mark, and so is never deleted; and it is
 * not applied, since a bare apply would strip the labels that an earlier revision gave it.
 */
export async function ensureOwnNamespace({ id, kube, actor }: Context, wanted: Wanted): Promise<void> {
  if (wanted.items.has(namespaceKey(id.namespace))) return;
  const address = { resource: namespaces, name: id.namespace };
  const options = { fieldManager: 'kfkeep', metadataOnly: true };
  const live = await kube.get(address, options);
  const lacking = missingKfctlLabels(wanted, live);
  const metadata = { name: id.namespace, labels: Object.fromEntries(lacking) };
  try {
    if (!live) await actor.create(address, { metadata }, options);
    else if (lacking.length > 0) await actor.mergePatch(address, { metadata }, options);
  } catch (error) {
    // An account that may not do this still gets its objects tried, and each says what it lacks.
    if (!hasCode(error, 403, 409)) throw error;
  }
}

export function missingKfctlLabels({ kfctl }: Wanted, namespace: KubeObject | undefined): [string, string][] {
  return Object.entries(kfctl ? kfctlNamespaceLabels : {}).filter(([key]) => !namespace?.metadata.labels?.[key]);
}
