import type { Metadata } from '../../../kube/object.ts';

const holdSettings = { 'kfkeep.dev/reconcile': 'disabled', 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' };

const keepSettings = {
  'kfkeep.dev/prune': 'disabled',
  'kustomize.toolkit.fluxcd.io/prune': 'disabled',
  'helm.sh/resource-policy': 'keep',
};

/** Flux takes its settings as labels too. */
function settingOn({ annotations, labels }: Metadata, settings: Record<string, string>): string | undefined {
  const found = Object.entries(settings).find(([key, value]) =>
    [annotations?.[key], labels?.[key]].some((actual) => actual?.toLowerCase() === value),
  );
  return found?.join(': ');
}

/** The annotation that stops every write to the object, if it has one. */
export function heldBy(metadata: Metadata): string | undefined {
  return settingOn(metadata, holdSettings);
}

/** The annotation that exempts the object from deletion, if it has one. */
export function exemptedBy(metadata: Metadata): string | undefined {
  return settingOn(metadata, keepSettings) ?? heldBy(metadata);
}

export function refusesRoll(metadata: Metadata): boolean {
  return settingOn(metadata, { 'kfkeep.dev/roll': 'disabled' }) !== undefined;
}

/** Open Data Hub's label for an object that is created once and then belongs to its users. */
export function isCreatedOnce(manifest: Metadata, live: Metadata): boolean {
  const configurable = [manifest, live].some(({ labels }) => labels?.['opendatahub.io/configurable'] === 'true');
  return configurable && live.labels?.['opendatahub.io/force-update'] !== 'true';
}
