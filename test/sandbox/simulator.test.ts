import { holdAnnotation, privateKubernetes, sharedKubernetes, uniqueName, until } from '../support/index.ts';

const labels = { app: 'web' };
const containers = [{ name: 'main', image: 'example.invalid/web' }];
const workload = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
const batch = { template: { spec: { containers, restartPolicy: 'Never' } } };
const isTrue = (type) => expect.arrayContaining([expect.objectContaining({ type, status: 'True' })]);

const cases: [string, string, object, object][] = [
  [
    '/apis/apps/v1',
    'deployments',
    { ...workload, replicas: 3 },
    { updatedReplicas: 3, conditions: isTrue('Available') },
  ],
  ['/apis/apps/v1', 'statefulsets', { ...workload, serviceName: 'web' }, { readyReplicas: 1, currentReplicas: 1 }],
  ['/apis/apps/v1', 'daemonsets', workload, { observedGeneration: 1, numberReady: 1 }],
  ['/apis/apps/v1', 'replicasets', workload, { availableReplicas: 1 }],
  ['/apis/batch/v1', 'jobs', batch, { succeeded: 1, conditions: isTrue('Complete') }],
  ['/apis/batch/v1', 'jobs', { ...batch, completions: 3, completionMode: 'Indexed' }, { succeeded: 3 }],
  ['/apis/policy/v1', 'poddisruptionbudgets', { minAvailable: 1 }, { observedGeneration: 1, currentHealthy: 1 }],
  ['/api/v1', 'pods', { containers }, { phase: 'Running', conditions: isTrue('Ready') }],
  ['/api/v1', 'services', { type: 'LoadBalancer', ports: [{ port: 80 }] }, { loadBalancer: { ingress: [{}] } }],
  [
    '/api/v1',
    'persistentvolumeclaims',
    { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    { phase: 'Bound', capacity: { storage: '1Gi' } },
  ],
];

async function reaches(api, path, status) {
  await until(async () => {
    expect((await api.get(path)).status).toMatchObject(status);
    return true;
  });
}

describe.each([
  ['the default version', sharedKubernetes],
  ['1.21', () => privateKubernetes({ kubernetes: '1.21' })],
])('the readiness simulator on %s', (version, start) => {
  let kubernetes, api, namespace, deployments;
  beforeAll(async () => {
    kubernetes = await start();
    api = kubernetes.api;
    namespace = await api.createNamespace(uniqueName());
    deployments = `/apis/apps/v1/namespaces/${namespace}/deployments`;
    await until(() => api.get(`/api/v1/namespaces/${namespace}/serviceaccounts/default`));
  }, 300_000);

  test.each(cases)('makes %s %s ready', async (prefix, resource, spec, status) => {
    const [collection, name] = [`${prefix}/namespaces/${namespace}/${resource}`, uniqueName()];
    await until(() => api.create(collection, { metadata: { name }, spec }));
    await reaches(api, `${collection}/${name}`, status);
  });

  test('writes only status, once for each change', async () => {
    const mark = await kubernetes.audit.mark();
    await api.create(deployments, { metadata: { name: 'scaled' }, spec: workload });
    await reaches(api, `${deployments}/scaled`, { readyReplicas: 1 });
    await api.patch(`${deployments}/scaled`, { spec: { replicas: 2 } });
    await reaches(api, `${deployments}/scaled`, { observedGeneration: 2, readyReplicas: 2 });
    const writes = await kubernetes.audit.writesSince(mark, { user: 'sandbox-simulator' });
    const ours = writes.filter(({ objectRef }) => objectRef.namespace === namespace && objectRef.name === 'scaled');
    expect(ours.map(({ objectRef }) => objectRef.subresource)).toEqual(['status', 'status']);
  });

  test('leaves a held object alone until it is released', async () => {
    await api.create(deployments, {
      metadata: { name: 'held', annotations: { [holdAnnotation]: 'true' } },
      spec: workload,
    });
    await api.create(deployments, { metadata: { name: 'later' }, spec: workload });
    await reaches(api, `${deployments}/later`, { readyReplicas: 1 });
    expect((await api.get(`${deployments}/held`)).status).toEqual({});
    await api.patch(`${deployments}/held`, { metadata: { annotations: { [holdAnnotation]: null } } });
    await reaches(api, `${deployments}/held`, { readyReplicas: 1 });
  });

  if (version !== '1.21') return;
  test('runs on the version that was asked for, and goes on after a restart', async () => {
    expect(await api.get('/version')).toMatchObject({ gitVersion: 'v1.21.2' });
    const { user, api: own } = await kubernetes.administrator('someone');
    const latest = await api.create(`/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name: 'latest' } });
    await kubernetes.restart();
    expect(await api.get(`/api/v1/namespaces/${namespace}/configmaps/latest`)).toEqual(latest);
    const mark = await kubernetes.audit.mark();
    await own.patch(`${deployments}/later`, { spec: { replicas: 5 } });
    await reaches(api, `${deployments}/later`, { readyReplicas: 5 });
    expect(await kubernetes.audit.writesSince(mark, { user })).toMatchObject([{ verb: 'patch', code: 200 }]);
  });
});
