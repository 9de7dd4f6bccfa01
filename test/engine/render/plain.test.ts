import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { writeRepo } from '../../support/files.ts';
import { configMap, deployment, kfDefFor, newRenderer, problemOf, render } from '../../support/render.ts';

const names = ({ objects }) => objects.map((object) => object.metadata.name);

const withOverlays = {
  'app/base/kustomization.yaml': { resources: ['web.yaml'], configMapGenerator: [{ name: 'p', envs: ['params.env'] }] },
  'app/base/web.yaml': deployment('web'),
  'app/base/params.env': 'size=small\r\nnamespace=own\r\n',
  'app/overlays/dev/kustomization.yaml': { resources: ['../../base'], namePrefix: 'dev-' },
  'app/overlays/prod/kustomization.yaml': { resources: ['../dev'], namePrefix: 'prod-' },
};

test('an overlay that reaches its base through resources is built in place, with its parameters', async () => {
  const parameters = [
    { name: 'size', value: '1.10' },
    { name: 'szie', value: 'x' },
  ];
  const { mode, objects, warnings, kustomizeVersion } = await render(withOverlays, {
    overlays: ['prod', 'dev'],
    parameters,
  });
  expect(mode).toBe('plain');
  expect(kustomizeVersion).toMatch(/^v\d+\.\d+\.\d+/);
  expect(objects[0].data).toEqual({ size: '1.10', namespace: 'own' });
  expect(objects[1].metadata).toEqual({ name: 'prod-dev-web' });
  expect(warnings).toEqual([expect.stringContaining('ignores "dev"'), expect.stringContaining('"szie"')]);
});

test('a modern kustomization is not repaired', async () => {
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'old' } };
  const files = { 'app/kustomization.yaml': { namespace: 'new', resources: ['n.yaml'] }, 'app/n.yaml': namespace };
  expect(names(await render(files))).toEqual(['new']);
});

test('values come out as kubectl would send them', async () => {
  const text = `apiVersion: v1
kind: List
items:
- apiVersion: example.com/v1
  kind: Thing
  metadata: {name: thing}
  spec:
    mode: 0644
    texts: ["0644", "1e3", "1_000", "0o17", "on", "y", "2024-01-02", "1:30", "=", "<<", "null", "a\\n---\\nb"]
    breaks: ["a\\u2028b\\nc", "a\\u2029b c", "a\\n\\u2028b", "a\\nb\\u2028", "\\u2028 \\t"]
    numbers: [1.5, 1000000.5, 12345678901234, -3]
    __proto__: {kept: true}
    big: 1234567890123456789
`;
  const { objects, warnings } = await render({ 'app/thing.yaml': text });
  expect(objects).toHaveLength(1);
  expect(objects[0].spec).toMatchObject({
    mode: 420,
    texts: ['0644', '1e3', '1_000', '0o17', 'on', 'y', '2024-01-02', '1:30', '=', '<<', 'null', 'a\n---\nb'],
    breaks: ['a\u2028b\nc', 'a\u2029b c', 'a\n\u2028b', 'a\nb\u2028', '\u2028 \t'],
    numbers: [1.5, 1000000.5, 12345678901234, -3],
  });
  expect(JSON.stringify(objects[0])).toContain('"__proto__":{"kept":true}');
  expect(warnings).toEqual(['Thing thing has an integer beyond 2^53, which is rounded']);
});

test('a directory with no kustomization is its manifests', async () => {
  const rendered = await render({
    'app/a.yaml': configMap('a'),
    'app/deep/b.json': configMap('b'),
    'app/own/kustomization.yaml': { resources: ['c.yml'], nameSuffix: '-own' },
    'app/own/c.yml': configMap('c'),
    'app/.hidden/d.yaml': configMap('d'),
    'app/README.md': 'text',
    'app/values.yaml': 'replicas: 3',
    'app/kfdef.yaml': { apiVersion: 'kfdef.apps.kubeflow.org/v1', kind: 'KfDef', metadata: { name: 'self' } },
  });
  expect(names(rendered)).toEqual(['a', 'b', 'c-own']);
  expect(rendered.warnings).toEqual([expect.stringContaining('"app/kfdef.yaml", "app/values.yaml"')]);
});

test('an empty directory gives no objects, and a file gives its own', async () => {
  const files = { 'app/README.md': 'text', 'one.yaml': configMap('one') };
  expect(await render(files)).toMatchObject({ objects: [], warnings: ['app has no kustomization and no manifests'] });
  expect(names(await render(files, { path: 'one.yaml' }))).toEqual(['one']);
});

test('every field that names a file is followed', async () => {
  const annotate = (key) => ({ ...configMap('a'), metadata: { name: 'a', annotations: { [key]: 'yes' } } });
  const builtin = (kind, fields) => ({ apiVersion: 'builtin', kind, metadata: { name: 'x' }, ...fields });
  const target = { version: 'v1', kind: 'ConfigMap', name: 'a' };
  const repo = writeRepo({
    'app/kustomization.yml': {
      Resources: ['../linked'],
      components: ['../component'],
      configurations: ['config.yaml'],
      crds: ['crd.json'],
      patches: [{ PATH: 'patch.yaml' }],
      patchesStrategicMerge: ['merge.yaml', JSON.stringify(annotate('inline'))],
      patchesJson6902: [{ target, path: 'ops.json' }],
      replacements: [{ path: 'replace.yaml' }],
      generatorOptions: { disableNameSuffixHash: true },
      configMapGenerator: [{ name: 'g', files: ['k=../shared.txt', 'kustomization.yml'], env: 'old.env' }],
      generators: ['generator.yaml'],
      transformers: ['../configs', JSON.stringify(builtin('PatchTransformer', { path: 'plugin.yaml' }))],
    },
    'base/kustomization.yaml': { resources: ['a.yaml'] },
    'base/a.yaml': configMap('a', { from: 'copied', to: '' }),
    'component/kustomization.yaml': { kind: 'Component', commonAnnotations: { component: 'yes' } },
    'configs/kustomization.yaml': { resources: ['c.yaml'] },
    'configs/c.yaml': {
      ...builtin('PatchStrategicMergeTransformer', { paths: ['built.yaml'] }),
      metadata: { name: 'c', annotations: { 'config.kubernetes.io/local-config': 'true' } },
    },
    'shared.txt': 'shared',
    'app/old.env': 'e=1',
    'app/config.yaml': { varReference: [{ path: 'data' }] },
    'app/crd.json': {},
    'app/patch.yaml': annotate('patch'),
    'app/merge.yaml': annotate('merge'),
    'app/plugin.yaml': annotate('plugin'),
    'app/built.yaml': annotate('built'),
    'app/ops.json': [{ op: 'add', path: '/data/op', value: 'yes' }],
    'app/replace.yaml': {
      source: { ...target, fieldPath: 'data.from' },
      targets: [{ select: target, fieldPaths: ['data.to'] }],
    },
    'app/generator.yaml': builtin('SecretGenerator', { envs: ['old.env'] }),
  });
  symlinkSync('base', join(repo, 'linked'));
  const [a, g, secret] = (await render(repo)).objects;
  expect(Object.keys(a.metadata.annotations)).toEqual(['built', 'component', 'inline', 'merge', 'patch', 'plugin']);
  expect(a.data).toEqual({ from: 'copied', to: 'copied', op: 'yes' });
  expect(g.data).toEqual({ k: 'shared', e: '1', 'kustomization.yml': expect.stringContaining('"Resources"') });
  expect(secret.data).toEqual({ e: 'MQ==' });
});

test("the KfDef's patches and images have the last word, and those without effect are named", async () => {
  const patch = '- {op: add, path: /spec/replicas, value: 3}';
  const { objects, warnings } = await render(withOverlays, {
    overlays: ['dev'],
    patches: [
      { patch, target: { kind: 'Deployment', name: 'dev-web' } },
      { patch, target: { kind: 'Deployment', name: 'wbe' } },
    ],
    images: [
      { name: 'example.com/web', newTag: '2' },
      { name: 'example.com/wbe', newTag: '2' },
    ],
  });
  expect(objects[1].spec.replicas).toBe(3);
  expect(objects[1].spec.template.spec.containers[0].image).toBe('example.com/web:2');
  expect(warnings).toEqual(['the target of patch 2 matches no object', 'no object uses the image "example.com/wbe"']);
});

test('entries of one name are one build', async () => {
  const repo = writeRepo({ 'a/a.yaml': configMap('a'), 'b/b.yaml': configMap('b') });
  const { app } = await newRenderer().renderAll(kfDefFor(repo, [{ path: 'a' }, { path: 'b' }, { path: 'a' }]));
  expect(names(app!)).toEqual(['a', 'b']);
});

test.each([
  [{ path: 'ap/base' }, 'path "ap/base" does not exist in repo "manifests" (did you mean "app/base"?)'],
  [
    { overlays: ['prd'] },
    'overlay "prd" of app does not exist in repo "manifests" (did you mean "app/overlays/prod"?)',
  ],
  [{ path: 'app/something' }, 'path "app/something" does not exist in repo "manifests" (app has "base", "overlays")'],
])('a missing path lists its near matches: %j', async (config, message) => {
  expect(await problemOf(render(withOverlays, config))).toEqual({ type: 'failed', reason: 'PathNotFound', message });
});

test.each([
  [
    'a missing resource',
    { 'app/kustomization.yaml': { resources: ['wbe.yaml'] }, 'app/web.yaml': '' },
    /^app\/kustomization.yaml: resources entry "wbe.yaml" does not exist.*"app\/web.yaml"/,
  ],
  [
    'a broken kustomization',
    { 'app/kustomization.yaml': 'resources:\n- a\n b: [' },
    /^app\/kustomization.yaml:3: invalid YAML/,
  ],
  [
    'a base with no kustomization',
    { 'app/kustomization.yaml': { resources: ['../b'] }, 'b/x': '' },
    /^b is used as a base/,
  ],
  [
    'a cycle',
    { 'app/kustomization.yaml': { resources: ['../b'] }, 'b/kustomization.yaml': { resources: ['../app'] } },
    /^app is among its own bases/,
  ],
  [
    'a broken file in a base',
    {
      'app/kustomization.yaml': { resources: ['../b'] },
      'b/kustomization.yaml': { resources: ['x.yaml'] },
      'b/x.yaml': 'kind: [',
    },
    /^kustomize v\S+ failed: in b: .*x\.yaml.*line 1/,
  ],
  ['an unknown field', { 'app/kustomization.yaml': { resourcs: [] } }, /unknown field "resourcs"/],
  [
    'an object with no apiVersion',
    { 'app/a.yaml': 'kind: Thing\nmetadata: {name: a}' },
    /^Thing "a" has no apiVersion/,
  ],
  [
    'an unresolved variable in a name',
    { 'app/a.yaml': configMap('$(who)') },
    /^kustomize v\d\S+ left a variable unresolved in the name of ConfigMap \$\(who\)/,
  ],
])('%s is named', async (_, files, pattern) => {
  const { message } = await problemOf(render(files));
  expect(message).toMatch(pattern);
  expect(message).not.toMatch(/scratch|trees\/|\.kfkeep-/);
});
