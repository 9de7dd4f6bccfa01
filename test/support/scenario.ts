import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { KfkeepClient } from '../../client/client.ts';
import { holdAnnotation } from '../../sandbox/simulator.ts';
import { atEndOfFile } from './cleanup.ts';
import { tempDir, uniqueName, writeRepo } from './files.ts';
import { until } from './until.ts';
import type { TestWorker } from './worker.ts';

const clients = new Map<string, Promise<Client>>();

export function temporalClient(address: string): Promise<Client> {
  const connect = async () => {
    // A page of history can be larger than gRPC's default limit.
    const channelArgs = { 'grpc.max_receive_message_length': 2 ** 27 };
    const connection = await Connection.connect({ address, channelArgs });
    atEndOfFile(() => connection.close());
    return new Client({ connection });
  };
  return clients.get(address) ?? clients.set(address, connect()).get(address)!;
}

/** By name: an application's manifests, or its files as text. */
export type Applications = Record<string, any[] | Record<string, string>>;

export type Scenario = Awaited<ReturnType<typeof scenario>>;

/** A KfDef with a repo and a namespace of its own, and the means to drive it and to look at its objects. */
export async function scenario(worker: TestWorker, { name = 'demo', namespace = uniqueName('ns') } = {}) {
  const temporal = await temporalClient(worker.temporal.address);
  const client = new KfkeepClient(temporal);
  const { api } = worker.kubernetes;
  const id = { cluster: worker.cluster, namespace, name };
  const workflowId = `${worker.cluster}/${namespace}/${name}`;
  const repo = tempDir('repo');
  const wait = (receipt, goal?) => client.wait(receipt, { until: goal, signal: AbortSignal.timeout(100_000) });
  const path = (manifest) => pathOf(manifest, namespace);
  const status = (): Promise<any> => temporal.workflow.getHandle(workflowId).query('status');

  /** Writes the repo, and gives the KfDef for it. `dependsOn` maps an application to those it needs. */
  function kfDef(applications: Applications, { dependsOn = {}, ...spec }: any = {}) {
    for (const [application, content] of Object.entries(applications)) {
      rmSync(join(repo, application), { recursive: true, force: true });
      const files = Array.isArray(content) && {
        'kustomization.yaml': { resources: content.map((_, index) => `${index}.json`) },
        ...Object.fromEntries(content.map((manifest, index) => [`${index}.json`, manifest])),
      };
      writeRepo(files || (content as Record<string, string>), join(repo, application));
    }
    const entries = Object.keys(applications).map((application) => ({
      name: application,
      dependsOn: dependsOn[application],
      kustomizeConfig: { repoRef: { name: 'main', path: application } },
    }));
    return {
      apiVersion: 'kfdef.apps.kubeflow.org/v1',
      kind: 'KfDef',
      metadata: { name, namespace },
      spec: { repos: [{ name: 'main', uri: repo }], applications: entries, ...spec },
    };
  }

  const send = (applications: Applications, spec?) =>
    client.apply(kfDef(applications, spec), { cluster: worker.cluster });

  return {
    id,
    workflowId,
    namespace,
    repo,
    client,
    temporal,
    kfDef,
    send,
    wait,
    status,
    path,
    /** Resolves to the status once it is Available, or has reached `goal`. */
    apply: async (applications: Applications, spec?, goal?: 'applied' | 'done'): Promise<any> =>
      wait(await send(applications, spec), goal),
    reconcile: async (): Promise<any> => wait(await client.reconcile(id), 'done'),
    delete: async (options = {}): Promise<any> => wait(await client.delete(id, options)),
    /** Resolves to the first status that passes the test. */
    until: (test: (status: any) => unknown, what = String(test)): Promise<any> =>
      until(
        async () => {
          const now = await status();
          if (test(now)) return now;
          throw new Error(JSON.stringify({ ...now, history: undefined }, null, 1));
        },
        { what },
      ),
    /** The live object, or undefined. */
    get: (manifest) => api.get(path(manifest)),
    uid: async (manifest) => (await api.get(path(manifest)))?.metadata.uid,
    create: (manifest, options?) => api.create(path(manifest).replace(/\/[^/]+$/, ''), manifest, options),
    patch: (manifest, patch, options?) => api.patch(path(manifest), patch, options),
    remove: (manifest) => api.delete(path(manifest)),
    /** Writes the status of a Deployment that was rendered as {@link held}. */
    setReady: async (manifest, ready = true) => {
      const { metadata, spec } = await until(() => api.get(path(manifest)));
      const count = ready ? (spec.replicas ?? 1) : 0;
      const replicas = {
        replicas: spec.replicas,
        updatedReplicas: spec.replicas,
        readyReplicas: count,
        availableReplicas: count,
      };
      await api.patch(`${path(manifest)}/status`, { status: { observedGeneration: metadata.generation, ...replicas } });
    },
    /** This KfDef's Secrets in kfkeep-system. */
    stored: async () =>
      (await api.list('/api/v1/namespaces/kfkeep-system/secrets')).filter(({ metadata }) =>
        metadata.name.includes(`.${namespace}-${name}-`),
      ),
  };
}

export const condition = (status, type: string) => status.conditions.find((candidate) => candidate.type === type);
export const isTrue = (status, type: string) => condition(status, type)?.status === 'True';
export const application = (status, name: string) => status.applications.find((candidate) => candidate.name === name);

const clusterScoped =
  /^(Namespace|PersistentVolume|Cluster.*|CustomResourceDefinition|.*WebhookConfiguration|ValidatingAdmissionPolicy.*|StorageClass|PriorityClass|APIService|Profile)$/;

export function pathOf({ apiVersion, kind, metadata }: any, namespace: string): string {
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie').replace(/ss$/, 'sse')}s`;
  const scope = clusterScoped.test(kind) ? '' : `/namespaces/${metadata.namespace ?? namespace}`;
  return `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}${scope}/${plural}/${metadata.name}`;
}

export function manifest(apiVersion: string, kind: string, name: string, { metadata, ...body }: any = {}): any {
  return { apiVersion, kind, metadata: { name, ...metadata }, ...body };
}

export const withMetadata = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
export const inNamespace = (namespace: string, object) => withMetadata(object, { namespace });
/** The simulator leaves its status to the test. */
export const held = (object) => withMetadata(object, { annotations: { [holdAnnotation]: 'true' } });

export const namespaceOf = (name: string, labels?) => manifest('v1', 'Namespace', name, { metadata: { labels } });
export const configMap = (name: string, data: object = { key: 'value' }) => manifest('v1', 'ConfigMap', name, { data });
export const secret = (name: string, stringData: object) => manifest('v1', 'Secret', name, { stringData });

export const claim = (name: string, spec = {}) =>
  manifest('v1', 'PersistentVolumeClaim', name, {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...spec },
  });

export const service = (name: string) =>
  manifest('v1', 'Service', name, { spec: { selector: { app: name }, ports: [{ port: 443 }] } });

export function deployment(
  name: string,
  { image = 'example/app:1', app = name, container = {}, pod = {}, ...spec }: any = {},
) {
  const template = {
    metadata: { labels: { app } },
    spec: { containers: [{ name: 'main', image, ...container }], ...pod },
  };
  return manifest('apps/v1', 'Deployment', name, { spec: { selector: { matchLabels: { app } }, template, ...spec } });
}

export function job(name: string, { image = 'example/job:1', ...spec }: any = {}) {
  const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } };
  return manifest('batch/v1', 'Job', name, { spec: { template, ...spec } });
}

/** A CRD in a group of its own, and a maker of its resources. */
export function customKind(
  kind = 'Widget',
  { scope = 'Namespaced', group = `${uniqueName('group')}.example.com` } = {},
) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }];
  return {
    crd: manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.${group}`, {
      spec: { group, scope, names: { kind, plural }, versions },
    }),
    resource: (name: string, body: object = { spec: { size: 1 } }) => manifest(`${group}/v1`, kind, name, body),
  };
}

/** A configuration of one webhook, for the creation of pods in one namespace unless told otherwise. */
export function webhook(type: 'Mutating' | 'Validating', namespace: string, hook: object = {}) {
  const webhooks = [
    {
      name: 'hook.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { service: { namespace, name: 'hook' } },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      rules: [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['pods'] }],
      ...hook,
    },
  ];
  return manifest('admissionregistration.k8s.io/v1', `${type}WebhookConfiguration`, namespace, { webhooks });
}
