import {
  claim,
  configMap,
  deployment,
  held,
  namespaceOf,
  scenario,
  webhook,
  withMetadata,
} from '../support/scenario.ts';
import { run, startWorker, tempDir } from '../support/index.ts';

let worker;
beforeAll(async () => (worker = await startWorker()));

const probe = {
  livenessProbe: { httpGet: { port: 80 } },
  env: [{ name: 'OLD', value: '1' }],
  ports: [{ containerPort: 80 }],
};
const before = [
  deployment('web', { container: probe }),
  configMap('a', { kept: '1', dropped: '2' }),
  held(claim('data')),
];
const after = [deployment('web'), configMap('a', { kept: '1' }), held(claim('data'))];

async function installedWith(...flags: string[]) {
  const s = await scenario(worker);
  await s.create(namespaceOf(s.namespace));
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: before });
  const args = [
    '--kubeconfig',
    worker.kubernetes.kubeconfig,
    '--cache-dir',
    tempDir(),
    '-n',
    s.namespace,
    ...flags,
    '--validate=false',
    '-f',
    '-',
  ];
  expect(await run('kubectl', args, { input })).toMatchObject({ code: 0 });
  return s;
}

test.each([
  ['kubectl apply', ['apply']],
  ['server-side apply', ['apply', '--server-side']],
  ['kfctl', ['apply', '--field-manager=kfctl']],
  ['kubectl create', ['create']],
])('an install by %s is adopted, and a field that is dropped later really goes', async (_, flags) => {
  const s = await installedWith(...flags);
  await s.patch(
    before[2],
    { spec: { volumeName: 'bound' } },
    { manager: flags.length === 1 ? `kubectl-${flags[0] === 'apply' ? 'client-side-apply' : 'create'}` : 'binder' },
  );
  await s.patch(before[1], { data: { theirs: '3' } }, { manager: 'someone' });
  const live = await Promise.all(before.map(s.get));

  expect((await s.apply({ app: before }, {}, 'applied')).adopted.count).toBe(3);
  expect((await s.get(before[0])).spec).toEqual(live[0].spec);
  await s.apply({ app: after }, {}, 'applied');
  const [web, map, data] = await Promise.all(before.map(s.get));
  expect([web, map, data].map(({ metadata }) => metadata.uid)).toEqual(live.map(({ metadata }) => metadata.uid));
  for (const name of Object.keys(probe)) expect(web.spec.template.spec.containers[0]).not.toHaveProperty(name);
  expect([map.data, data.spec.volumeName]).toEqual([{ kept: '1', theirs: '3' }, 'bound']);
});

test('taking over and upgrading in one step drops what only the old manifest declared', async () => {
  const s = await installedWith('apply');
  await s.apply({ app: after }, {}, 'applied');
  const [web, map] = await Promise.all(after.map(s.get));
  for (const name of Object.keys(probe)) expect(web.spec.template.spec.containers[0]).not.toHaveProperty(name);
  expect([map.data, map.metadata.annotations]).toEqual([{ kept: '1' }, undefined]);
});

test('an object older than managed fields is adopted too', async () => {
  const s = await installedWith('apply');
  for (const object of before) await s.patch(object, { metadata: { managedFields: [{}] } });
  await s.apply({ app: before }, {}, 'applied');
  await s.apply({ app: after }, {}, 'applied');
  expect((await s.get(after[1])).data).toEqual({ kept: '1' });
});

test("a webhook's rules outlast the take-over, although the old applier is no hand tool", async () => {
  const s = await scenario(worker);
  const hook = webhook('Validating', s.namespace, { failurePolicy: 'Fail' });
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(hook) };
  const { webhooks } = await s.create(withMetadata(hook, { annotations }), { manager: 'kfctl' });
  await s.apply({ app: [hook] });
  expect((await s.get(hook)).webhooks).toEqual(webhooks);
});
