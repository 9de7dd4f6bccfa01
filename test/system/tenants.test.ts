import {
  application,
  condition,
  configMap,
  deployment,
  inNamespace,
  isTrue,
  manifest,
  namespaceOf,
  scenario,
  secret,
  withMetadata,
} from '../support/scenario.ts';
import { createServer } from 'node:http';
import { atEndOfFile, startWorker, until } from '../support/index.ts';

let worker;
beforeAll(async () => (worker = await startWorker({ args: ['--default-service-account', 'deployer'] })));

const rbac = 'rbac.authorization.k8s.io';

/** A namespace whose account may do anything to the resources named, and nothing else. */
async function tenant(resources = ['configmaps'], account = 'deployer') {
  const s = await scenario(worker);
  await s.create(namespaceOf(s.namespace));
  await s.create(manifest('v1', 'ServiceAccount', account));
  await s.create(manifest(`${rbac}/v1`, 'Role', account, { rules: [{ apiGroups: ['*'], resources, verbs: ['*'] }] }));
  const binding = {
    roleRef: { apiGroup: rbac, kind: 'Role', name: account },
    subjects: [{ kind: 'ServiceAccount', name: account }],
  };
  await s.create(manifest(`${rbac}/v1`, 'RoleBinding', account, binding));
  return s;
}

test("every write and dry run is the tenant's, and kfkeep-system is the worker's", async () => {
  const s = await tenant(['configmaps', 'deployments'], 'named');
  const spec = { serviceAccountName: 'named' };
  const mark = await worker.kubernetes.audit.mark();
  await s.apply({ app: [configMap('a'), configMap('old'), deployment('web')] }, spec);
  await s.patch(configMap('a'), { data: { key: 'edited' } });
  await until(async () => (await s.get(configMap('a'))).data.key === 'value');
  await s.apply({ app: [configMap('a'), deployment('web')] }, spec);
  await s.delete();

  const requests = await worker.kubernetes.audit.since(mark, { user: worker.user });
  const changes = requests.filter(({ verb }) => !['get', 'list', 'watch'].includes(verb));
  const actors = (namespace) =>
    new Set(
      changes
        .filter(({ objectRef }) => objectRef.namespace === namespace)
        .map(({ impersonatedUser }) => impersonatedUser),
    );
  expect(changes.some(({ dryRun }) => dryRun)).toBe(true);
  expect(actors(s.namespace)).toEqual(new Set([`system:serviceaccount:${s.namespace}:named`]));
  expect(actors('kfkeep-system')).toEqual(new Set([undefined]));
});

test('a forbidden object makes the KfDef Degraded at once, while its allowed applications land', async () => {
  const [s, victim] = [await tenant(), await tenant()];
  const theirs = await victim.create(configMap('theirs'));
  const reach = [
    inNamespace(victim.namespace, configMap('theirs', { key: 'mine' })),
    inNamespace('kfkeep-system', secret('forged', {})),
  ];
  const status = await s.apply({ allowed: [configMap('a')], reach }, {}, 'done');
  expect(status.applications).toMatchObject([
    { phase: 'Available' },
    { phase: 'Failed', reason: 'Forbidden', applied: 0 },
  ]);
  expect(isTrue(status, 'Degraded')).toBe(true);
  await s.delete();
  expect([await s.get(reach[0]), await s.get(reach[1])]).toEqual([theirs, undefined]);
});

test('secretRef and substituteFrom are read with the rights of the tenant', async () => {
  const s = await tenant();
  await s.create(secret('values', { VALUE: 'not-for-the-tenant' }));
  const substituting = s.kfDef({ app: [configMap('a')] }, { substituteFrom: [{ kind: 'Secret', name: 'values' }] });
  substituting.spec.applications[0].kustomizeConfig.patches = [
    { patch: JSON.stringify(configMap('a', { key: '${VALUE}' })) },
  ];
  const fetching = s.kfDef({ app: [configMap('a')] });
  fetching.spec.repos[0].secretRef = { name: 'values' };
  for (const kfDef of [substituting, fetching]) {
    const status = await s.wait(await s.client.apply(kfDef, { cluster: worker.cluster }), 'done');
    expect(application(status, 'app')).toMatchObject({ phase: 'Failed', reason: 'Forbidden' });
  }
  expect(await s.get(configMap('a'))).toBeUndefined();
});

test('a tenant that has lost a right cannot prune with it, and a forged mark is not applied', async () => {
  const s = await tenant();
  const forged = withMetadata(configMap('a'), { labels: { 'other.kfdef.kfkeep.dev/victim': '0.x' } });
  await s.apply({ app: [forged, configMap('old')] });
  expect(Object.keys((await s.get(forged)).metadata.labels).sort()).toEqual([
    'kfkeep.dev/managed',
    `${s.namespace}.kfdef.kfkeep.dev/demo`,
  ]);
  await s.patch(manifest(`${rbac}/v1`, 'Role', 'deployer'), {
    rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'patch'] }],
  });
  await s.send({ app: [forged] });
  await s.until((status) => condition(status, 'Degraded').reason === 'Forbidden');
  expect(await s.get(configMap('old'))).toBeDefined();
});

test('a tenant whose sources all stall cannot take the worker from another', async () => {
  let stalled = 0;
  const server = createServer(() => stalled++);
  await new Promise((resolve) => server.listen(0, '127.0.0.1', () => resolve(0)));
  atEndOfFile(() => server.close().closeAllConnections());
  const { namespace } = await tenant();
  const greedy = await Promise.all(['a', 'b', 'c', 'd'].map((name) => scenario(worker, { name, namespace })));
  for (const s of greedy) {
    const names = Array.from({ length: 30 }, (_, index) => `${s.id.name}${index}`);
    const repos = names.map((name) => ({ name, uri: `http://127.0.0.1:${server.address().port}/${name}` }));
    await s.send({}, { repos, applications: names.map((name) => ({ name, kustomizeConfig: { repoRef: { name } } })) });
  }
  await until(() => stalled >= 90);
  await (await tenant()).apply({ app: [configMap('a')] });
  const reasons = (await Promise.all(greedy.map((s) => s.status()))).flatMap(({ applications }) =>
    applications.map(({ reason }) => reason),
  );
  expect(reasons).toContain('Throttled');
  await Promise.all(greedy.map((s) => s.delete()));
});
