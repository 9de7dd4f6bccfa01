// The workers of a chaos run load this. It makes the ConfigMap that `pluginObject` in manifests.ts describes.
import { done, Plugin } from 'kfkeep/plugin';

const configMap = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });

export default class extends Plugin {
  kind = 'KfChaosPlugin';

  async after({ cluster, spec, previousSpecs = [] }) {
    await cluster.apply({ ...configMap(spec.name), data: { value: spec.value } });
    for (const { name } of previousSpecs) if (name !== spec.name) await cluster.delete(configMap(name));
    return done();
  }

  async cleanUp({ cluster, spec, previousSpecs = [] }) {
    for (const { name } of [...previousSpecs, spec]) await cluster.delete(configMap(name));
    return done();
  }
}
