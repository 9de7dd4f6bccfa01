import { startWorker, uniqueName, until } from '../support/index.ts';
import {
  claim,
  configMap,
  customKind,
  deployment,
  held,
  inNamespace,
  manifest,
  namespaceOf,
  scenario,
  withMetadata,
} from '../support/scenario.ts';

let worker;
beforeAll(async () => (worker = await startWorker()));

const keptOf = (status) => Object.fromEntries(status.kept.items.map(({ object, message }) => [object, message]));

test('make before break: the old object goes once the new one is healthy, whatever older ones do', async () => {
  const s = await scenario(worker);
  const [sick, next] = [held(deployment('sick')), held(deployment('next'))];
  await s.apply({ app: [configMap('old'), sick] }, {}, 'applied');
  const status = await s.apply({ app: [next, sick] }, {}, 'applied');
  expect(status.awaitingPrune.items).toEqual([
    { object: `ConfigMap ${s.namespace}/old`, message: `waits for Deployment ${s.namespace}/next to be healthy` },
  ]);
  expect(await s.get(configMap('old'))).toBeDefined();
  await s.setReady(next);
  await s.until(({ awaitingPrune }) => !awaitingPrune);
  expect(await s.get(configMap('old'))).toBeUndefined();

  await s.apply({ app: [held(deployment('third'))] }, { pruneAfter: 'applied' }, 'applied');
  expect(await s.get(next)).toBeUndefined();
});

test('an object keeps its UID when it moves, or its application is renamed, and that is no new revision', async () => {
  const s = await scenario(worker);
  const [a, b, c] = ['a', 'b', 'c'].map((name) => configMap(name));
  await s.apply({ one: [a, b], two: [c] });
  const uids = await Promise.all([a, b, c].map(s.uid));
  expect((await s.apply({ renamed: [a], two: [b, c] })).revision).toBe(1);
  expect(await Promise.all([a, b, c].map(s.uid))).toEqual(uids);
});

test('an application that fails to render keeps its objects, and nothing that might have moved into it is pruned', async () => {
  const s = await scenario(worker);
  const [stays, moves, own] = ['stays', 'moves', 'own'].map((name) => configMap(name));
  await s.apply({ one: [stays, moves], two: [own] });
  const uid = await s.uid(moves);
  await s.send({ one: [stays], two: { 'kustomization.yaml': 'resources: [gone.yaml]' } });
  const status = await s.until(({ awaitingPrune }) => awaitingPrune);
  expect(status.awaitingPrune.items[0].message).toContain('may have moved');
  await s.remove(own);
  await until(() => s.get(own));
  await s.apply({ one: [stays], two: [own, moves] });
  expect(await s.uid(moves)).toBe(uid);
});

test('an emptied application or KfDef is refused without allowEmpty', async () => {
  const s = await scenario(worker);
  await s.apply({ one: [configMap('a')], two: [configMap('b')] });
  await expect(s.apply({ one: [], two: [configMap('b')] })).rejects.toThrow('spec.allowEmpty');
  await expect(s.apply({})).rejects.toThrow('spec.allowEmpty');
  expect(await s.get(configMap('a'))).toBeDefined();
  await s.apply({}, { allowEmpty: true });
  expect([await s.get(configMap('a')), await s.get(configMap('b'))]).toEqual([undefined, undefined]);
});

test('data is kept, with all that would take it along, and the rest goes', async () => {
  const s = await scenario(worker);
  const [withClaim, withStranger, empty, users] = ['claim', 'stranger', 'empty', 'user'].map(uniqueName);
  const [used, unused, profiles] = [customKind(), customKind(), customKind('Profile', { scope: 'Cluster' })];
  const profile = profiles.resource(users);
  const exempt = Object.entries({
    'kfkeep.dev/prune': 'disabled',
    'helm.sh/resource-policy': 'keep',
    'kustomize.toolkit.fluxcd.io/prune': 'disabled',
  }).map(([key, value], index) => withMetadata(configMap(`exempt-${index}`), { annotations: { [key]: value } }));
  const parent = inNamespace(empty, deployment('parent'));
  const namespaces = [withClaim, withStranger, empty].map((name) => namespaceOf(name));
  await s.apply({
    stays: [configMap('stays')],
    goes: [
      ...namespaces,
      inNamespace(withClaim, claim('data')),
      parent,
      used.crd,
      unused.crd,
      unused.resource('ours'),
      profiles.crd,
      profile,
      ...exempt,
    ],
  });
  const ownedBy = async (owner, object) =>
    withMetadata(object, {
      ownerReferences: [
        { apiVersion: owner.apiVersion, kind: owner.kind, name: owner.metadata.name, uid: await s.uid(owner) },
      ],
    });
  await s.create(inNamespace(withStranger, configMap('theirs')));
  await s.create(used.resource('theirs'));
  await s.create(await ownedBy(profile, namespaceOf(users)));
  await s.create(await ownedBy(parent, inNamespace(empty, configMap('child'))));
  await s.create(inNamespace(empty, configMap('istio-ca-root-cert')));
  await s.create(inNamespace(empty, manifest('coordination.k8s.io/v1', 'Lease', 'leader')));

  const status = await s.apply({ stays: [configMap('stays')] });
  expect(keptOf(status)).toEqual({
    [`PersistentVolumeClaim ${withClaim}/data`]: 'it holds data',
    [`Namespace ${withClaim}`]: `it holds PersistentVolumeClaim ${withClaim}/data`,
    [`Namespace ${withStranger}`]: `it holds ConfigMap ${withStranger}/theirs, which this KfDef did not make`,
    [`CustomResourceDefinition ${used.crd.metadata.name}`]: `it holds Widget ${s.namespace}/theirs, which this KfDef did not make`,
    [`Profile ${users}`]: `Namespace ${users} would go with it`,
    [`CustomResourceDefinition ${profiles.crd.metadata.name}`]: `it holds Profile ${users}`,
    ...Object.fromEntries(
      exempt.map(({ metadata }) => [
        `ConfigMap ${s.namespace}/${metadata.name}`,
        expect.stringContaining('it is marked'),
      ]),
    ),
  });
  expect([await s.get(namespaceOf(empty)), await s.get(unused.crd)]).toEqual([undefined, undefined]);
  for (const object of [namespaces[0], namespaces[1], used.crd, profile, namespaceOf(users), ...exempt]) {
    const { deletionTimestamp, labels = {} } = (await s.get(object)).metadata;
    expect([deletionTimestamp, labels['kfkeep.dev/managed']]).toEqual([undefined, undefined]);
  }
});

test('a namespace or CRD that still holds something wanted is not pruned', async () => {
  const s = await scenario(worker);
  const other = uniqueName('other');
  const { crd, resource } = customKind();
  const wanted = [inNamespace(other, configMap('a')), resource('one')];
  await s.apply({ app: [namespaceOf(other), namespaceOf(s.namespace), crd, ...wanted] });
  const uids = await Promise.all(wanted.map(s.uid));
  expect((await s.apply({ app: wanted })).kept.count).toBe(3);
  expect(await Promise.all(wanted.map(s.uid))).toEqual(uids);
});

test("only what the KfDef applied is deleted: not a stranger's replacement, nor a copy of our labels", async () => {
  const s = await scenario(worker);
  await s.apply({ app: [configMap('stays'), configMap('replaced')] });
  const { labels } = (await s.get(configMap('replaced'))).metadata;
  await s.apply({ app: [configMap('stays')] }, { prune: false });
  expect(await s.remove(configMap('replaced'))).toBeDefined();
  const strangers = [
    await s.create(configMap('replaced')),
    await s.create(withMetadata(configMap('copy'), { labels })),
  ];
  await s.apply({ app: [configMap('stays')] });
  await s.delete();
  expect([await s.get(configMap('replaced')), await s.get(configMap('copy'))]).toEqual(strangers);
});

test('a new version of a kind is the same object', async () => {
  const s = await scenario(worker);
  const scaler = (version) =>
    manifest(`autoscaling/${version}`, 'HorizontalPodAutoscaler', 'web', {
      spec: { maxReplicas: 2, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } },
    });
  await s.apply({ app: [scaler('v1')] });
  const uid = await s.uid(scaler('v1'));
  await s.apply({ app: [scaler('v2')] });
  expect(await s.uid(scaler('v2'))).toBe(uid);
});

test('an object that is still wanted under another group is not pruned', async () => {
  const s = await scenario(worker);
  const regarding = { kind: 'ConfigMap', name: 'a', namespace: s.namespace };
  const shared = {
    reason: 'Test',
    action: 'Test',
    type: 'Normal',
    reportingInstance: 'test',
    eventTime: '2026-01-01T00:00:00.000000Z',
  };
  const core = manifest('v1', 'Event', 'one', {
    ...shared,
    involvedObject: regarding,
    reportingComponent: 'example.com/test',
  });
  await s.apply({ app: [core] });
  const uid = await s.uid(core);
  await s.apply({
    app: [
      manifest('events.k8s.io/v1', 'Event', 'one', { ...shared, regarding, reportingController: 'example.com/test' }),
    ],
  });
  expect(await s.uid(core)).toBe(uid);
});
