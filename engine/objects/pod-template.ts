import { field, isMap, keyOf, type KubeObject, listAt, refOf } from '../../kube/object.ts';
import { podTemplatePathOf } from './kinds.ts';

type Template = Record<string, unknown>;

export function podTemplateOf(object: KubeObject): Template | undefined {
  const path = podTemplatePathOf(refOf(object));
  const template = path === '' ? object : path && field(object, path);
  return isMap(template) ? template : undefined;
}

export function podLabelsOf(workload: KubeObject): Record<string, string> {
  return field(podTemplateOf(workload), 'metadata.labels') ?? {};
}

function containersOf(template: Template | undefined): Record<string, unknown>[] {
  return [...listAt(template, 'spec.initContainers'), ...listAt(template, 'spec.containers')];
}

export function imagesOf(workload: KubeObject): string[] {
  return containersOf(podTemplateOf(workload)).map((container) => String(container.image));
}

export function mountsClaim(workload: KubeObject): boolean {
  const volumes = listAt(podTemplateOf(workload), 'spec.volumes');
  return (
    volumes.some((volume) => volume.persistentVolumeClaim) || listAt(workload, 'spec.volumeClaimTemplates').length > 0
  );
}

const references = {
  ConfigMap: ['configMap.name', 'configMapRef.name', 'valueFrom.configMapKeyRef.name'],
  Secret: ['secret.secretName', 'secret.name', 'secretRef.name', 'valueFrom.secretKeyRef.name'],
};

/** The keys of the ConfigMaps and Secrets that a workload's pods read. */
export function configReadBy(workload: KubeObject): string[] {
  const template = podTemplateOf(workload);
  const readers = [
    ...listAt(template, 'spec.volumes').flatMap((volume) => [volume, ...listAt(volume, 'projected.sources')]),
    ...containersOf(template).flatMap((container) => [...listAt(container, 'env'), ...listAt(container, 'envFrom')]),
  ];
  const keys = Object.entries(references).flatMap(([kind, paths]) =>
    readers
      .flatMap((reader) => paths.map((path) => field(reader, path)))
      .filter((name) => typeof name === 'string')
      .map((name) => keyOf({ group: '', kind, namespace: workload.metadata.namespace ?? '', name })),
  );
  return [...new Set(keys)];
}
