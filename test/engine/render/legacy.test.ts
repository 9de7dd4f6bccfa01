import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeRepo } from '../../support/files.ts';
import { configMap, deployment, kfDefFor, newRenderer, problemOf, render } from '../../support/render.ts';

const bases = ['../../base'];
const base = {
  'app/base/kustomization.yaml': `
namespace: first
namespace: last
resources: [web.yaml]
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator: [{name: params, env: params.env}]
`,
  'app/base/web.yaml': deployment('web'),
  'app/base/params.env': 'a=1\nb=2\nnamespace=own\nappName=own\nproject=own\ngenerateName=\n',
};
const find = (objects, kind) => objects.find((object) => object.kind === kind);
const parametersOf = (values) => Object.entries(values).map(([name, value]) => ({ name, value }));

test('parameters and the KfDef fill params.env, repeatably, and the repo stays as it was', async () => {
  const repo = writeRepo(base);
  const parameters = [
    { name: 'a', value: 'earlier' },
    ...parametersOf({ a: 'x=y', b: '', generateName: 'job-', c: '3' }),
  ];
  const kfDef = kfDefFor(repo, [{ parameters }], { plugins: [{ kind: 'KfGcpPlugin', spec: { project: 'cloud' } }] });
  const { app } = await newRenderer().renderAll(kfDef);
  expect(app!.mode).toBe('legacy');
  expect(find(app!.objects, 'ConfigMap').data).toEqual({
    a: 'x=y',
    b: '2',
    namespace: 'team',
    appName: 'demo',
    project: 'cloud',
    generateName: expect.stringMatching(/^job-[\da-f]{8}$/),
  });
  expect(app!.objects.map((object) => object.metadata.namespace)).toEqual(['team', 'team']);
  expect(app!.warnings).toEqual([expect.stringContaining('"c"')]);
  expect((await newRenderer().renderAll(kfDef)).app!.objects).toEqual(app!.objects);
  expect(readdirSync(join(repo, 'app'))).toEqual(['base']);
  expect(readFileSync(join(repo, 'app/base/params.env'), 'utf8')).toBe(base['app/base/params.env']);
});

test("overlays' fields are lifted, and apply to the whole application", async () => {
  const target = { group: 'apps', version: 'v1', kind: 'Deployment', name: 'web', namespace: 'other' };
  const { objects, warnings } = await render(
    {
      ...base,
      'app/overlays/one/kustomization.yaml': {
        bases,
        resources: ['one.yaml'],
        nameSuffix: '-one',
        commonLabels: { by: 'one', one: 'yes' },
        images: [{ name: 'example.com/web', newTag: 'one' }],
        patchesJson6902: [{ target, path: 'ops.json' }],
        secretGenerator: [{ name: 's', behavior: 'create', type: 'example.com/own', files: ['key=key.txt'] }],
        replicas: [{ name: 'web', count: 9 }],
      },
      'app/overlays/one/one.yaml': { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'one' } },
      'app/overlays/one/ops.json': [{ op: 'add', path: '/spec/minReadySeconds', value: 1 }],
      'app/overlays/one/key.txt': 'one',
      'app/overlays/two/kustomization.yaml': {
        bases,
        nameSuffix: '-two',
        commonLabels: { by: 'two' },
        images: [{ name: 'example.com/web', newTag: 'two' }],
        patchesJson6902: [{ target, path: 'ops.yaml' }],
        patchesStrategicMerge: ['apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {paused: true}'],
        secretGenerator: [{ name: 's', behavior: 'create', literals: ['key=two'] }],
        configMapGenerator: [{ name: 'params', behavior: 'merge', env: 'params.env' }],
      },
      'app/overlays/two/ops.yaml': '- {op: replace, path: /spec/minReadySeconds, value: 2}',
      'app/overlays/two/params.env': 'extra=',
    },
    { overlays: ['one', 'two'], parameters: parametersOf({ namespace: 'other', extra: 'given' }) },
  );
  const web = find(objects, 'Deployment');
  expect(web.metadata).toMatchObject({ name: 'web-one', namespace: 'other' });
  expect(web.spec).toMatchObject({ minReadySeconds: 2, paused: true });
  expect(web.spec.replicas).toBeUndefined();
  expect(web.spec.selector.matchLabels).toEqual({ app: 'web', by: 'two', one: 'yes' });
  expect(web.spec.template.spec.containers[0].image).toBe('example.com/web:one');
  expect(find(objects, 'ServiceAccount').metadata.labels.by).toBe('two');
  expect(find(objects, 'Secret')).toMatchObject({ type: 'example.com/own', data: { key: 'b25l' } });
  expect(find(objects, 'ConfigMap').data).toMatchObject({ extra: 'given', namespace: 'other' });
  expect(warnings).toEqual([expect.stringMatching(/^app\/overlays\/one: legacy mode drops "replicas"/)]);
});

const needsRepairs = {
  'app/base/kustomization.yaml': {
    namespace: 'team',
    resources: ['objects.yaml'],
    configurations: ['params.yaml'],
    patches: ['patch.yaml'],
    images: [{ name: 'example.com/web', newTag: '2' }],
    vars: [{ name: 'who', objref: { apiVersion: 'v1', kind: 'Namespace', name: 'own' } }],
  },
  'app/base/params.yaml': {
    varReference: [
      { kind: 'Deployment', path: 'spec/template/spec/containers/0/args/1' },
      { kind: 'Deployment', path: 'spec/template/spec/containers/*/args' },
      { kind: 'instance', apiGroup: 'not.its.group', path: 'spec/who' },
    ],
    namespace: [{ kind: 'instance', path: 'spec/namespace', create: true }],
    images: [{ kind: 'instance', path: 'spec/image' }],
  },
  'app/base/patch.yaml': { ...deployment('web'), spec: { replicas: 2 } },
  'app/base/objects.yaml': [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'own' } },
    deployment('web', { args: ['a', '$(who)'] }),
    {
      apiVersion: 'config.istio.io/v1alpha2',
      kind: 'instance',
      metadata: { name: 'i' },
      spec: { template: 'text', who: '$(who)', image: 'example.com/web' },
    },
    {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: 'a' },
      spec: { service: { name: 's', namespace: 'own' } },
    },
  ]
    .map((object) => JSON.stringify(object))
    .join('\n---\n'),
};

test.each([
  ['legacy', {}],
  ['stack', { name: 'kubeflow-apps', path: 'app/base' }],
])('%s mode restores kustomize 3.2', async (mode, config) => {
  const images = [{ name: 'example.com/web', newName: 'mirror.example.com/web' }];
  const { objects, ...rest } = await render(needsRepairs, { ...config, images });
  expect(rest).toMatchObject({ mode, warnings: [] });
  expect(find(objects, 'Namespace').metadata.name).toBe('own');
  expect(find(objects, 'APIService').spec.service.namespace).toBe('own');
  expect(find(objects, 'instance').spec).toEqual({
    template: 'text',
    who: 'own',
    namespace: 'team',
    image: 'mirror.example.com/web:2',
  });
  expect(find(objects, 'Deployment').spec).toMatchObject({
    replicas: 2,
    template: { spec: { containers: [{ image: 'mirror.example.com/web:2', args: ['a', 'own'] }] } },
  });
});

test('the same files fail without the repairs', async () => {
  expect((await problemOf(render(needsRepairs, { path: 'app/base' }))).reason).toBe('BuildFailed');
});

test('stack mode ignores overlays and parameters, and says so', async () => {
  const config = { name: 'kubeflow-apps', path: 'app/base', overlays: ['gone'], parameters: parametersOf({ a: 'x' }) };
  const { objects, warnings } = await render(base, config);
  expect(objects[0]).toMatchObject({ metadata: { namespace: 'last' }, data: { a: '1', namespace: 'own' } });
  expect(warnings).toEqual([expect.stringContaining('overlays "gone"'), expect.stringContaining('parameters "a"')]);
});

test('mode: legacy takes an overlay that reaches its base through resources, and a directory with no base', async () => {
  const files = { ...base, 'app/overlays/new/kustomization.yaml': { resources: bases, namePrefix: 'new-' } };
  const modern = await render(files, { mode: 'legacy', overlays: ['new'] });
  expect(modern.objects.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)).toEqual([
    'team/new-params',
    'team/new-web',
  ]);

  const flat = { 'app/kustomization.yaml': { resources: ['a.yaml'] }, 'app/a.yaml': configMap('a') };
  const { objects, warnings } = await render(flat, { mode: 'legacy', parameters: parametersOf({ namespace: 'x' }) });
  expect(objects[0].metadata.namespace).toBe('team');
  expect(warnings).toEqual([expect.stringContaining('ignores the parameters "namespace"')]);
});

test('of a repeated name, the last entry counts', async () => {
  const entries = [
    { parameters: parametersOf({ a: 'first', b: 'first' }) },
    { parameters: parametersOf({ a: 'last' }) },
  ];
  const { app } = await newRenderer().renderAll(kfDefFor(writeRepo(base), entries));
  expect(app!.objects[0]!.data).toMatchObject({ a: 'last', b: '2' });
  expect(app!.warnings).toEqual([expect.stringContaining('listed 2 times')]);
});

test.each([
  [{ overlays: ['bare'] }, 'overlay app/overlays/bare has no kustomization.yaml'],
  [{ parameters: parametersOf({ a: '1\nb=injected' }) }, 'parameter "a" has a line break'],
])('refuses %j', async (config, message) => {
  expect((await problemOf(render({ ...base, 'app/overlays/bare/x': '' }, config))).message).toContain(message);
});
