import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parseYaml } from '../../engine/render/yaml.ts';
import { readValues } from '../../cli/values-file.ts';
import { kfkeep, run } from '../support/commands.ts';
import { tempDir, writeRepo } from '../support/files.ts';
import { configMap, kfDefFor } from '../support/render.ts';

const objectsIn = (text: string) => parseYaml(text, 'output', '1.1') as any[];
const texts = { octal: '0644', word: 'on', float: '1e3', spaced: '1_000', date: '2024-01-02', lines: ' a\n\nb \n' };
const role = (name) => ({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name } });

function project(
  applications: Record<string, any>[] = [
    { name: 'a', path: 'a' },
    { name: 'b', path: 'b', dependsOn: ['a'] },
  ],
  spec = {},
) {
  const dir = writeRepo({
    'kfdef.yaml': kfDefFor('repo', applications, spec),
    'repo/a/texts.yaml': configMap('texts', texts),
    'repo/a/shared.yaml': configMap('shared', { from: 'a' }),
    'repo/b/shared.yaml': configMap('shared', { from: 'b' }),
    'repo/b/role.yaml': role('system:view'),
  });
  return join(dir, 'kfdef.yaml');
}

describe('build', () => {
  test('prints every object, or those of one application', async () => {
    const file = project();
    const all = await kfkeep(['build', '-f', file]);
    expect(all).toMatchObject({ code: 0, stderr: '' });
    expect(objectsIn(all.stdout)).toEqual([
      configMap('shared', { from: 'a' }),
      configMap('texts', texts),
      role('system:view'),
      configMap('shared', { from: 'b' }),
    ]);
    expect(objectsIn((await kfkeep(['build', '-f', file, '--application', 'b'])).stdout)).toHaveLength(2);
  });

  test('reports every application that fails, and prints nothing', async () => {
    const file = project([
      { path: 'a' },
      { name: 'one', path: 'gone' },
      { name: 'two', path: 'b', overlays: ['gone'] },
    ]);
    const { code, stdout, stderr } = await kfkeep(['build', '-f', file]);
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
    expect(stderr).toMatch(/application "one": path "gone".*\n.*application "two": overlay "gone"/);
  });

  test.each([
    [['--application', 'aa'], 'did you mean "a"'],
    [['--mirror', 'github.com'], 'Write FROM=TO'],
    [['--allow-host', 'https://github.com'], 'no scheme or path'],
    [['--values', 'no-such-file'], 'cannot read --values no-such-file'],
  ])('refuses %j', async (args, message) => {
    expect(await kfkeep(['build', '-f', project(), ...args])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });

  test('takes the values of substituteFrom from a file', async () => {
    const patches = [{ patch: JSON.stringify(configMap('shared', { from: '${WHO}' })) }];
    const file = project([{ path: 'b', patches }], { substituteFrom: [{ kind: 'Secret', name: 'values' }] });
    expect(await kfkeep(['build', '-f', file])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--values FILE'),
    });
    const values = join(writeRepo({ values: 'WHO=me\n' }), 'values');
    expect((await kfkeep(['build', '-f', file, '--values', values])).stdout).toContain('from: me');
  });

  test.each([
    '\ufeff# comment\r\nA=1.10\r\n\r\nB=x=y\r\n',
    'A: 1.10\nB: x=y',
    '{"A": "1.10", "B": "x=y"}',
    'apiVersion: v1\nkind: Secret\ndata: {A: MS4xMA==}\n---\napiVersion: v1\nkind: ConfigMap\ndata: {B: x=y}',
  ])('reads the values %j', (text) => {
    expect(readValues(join(writeRepo({ text }), 'text'))).toEqual({ A: '1.10', B: 'x=y' });
  });
});

describe('build --out', () => {
  const contentOf = (dir: string) =>
    Object.fromEntries(
      (readdirSync(dir, { recursive: true }) as string[])
        .filter((path) => statSync(join(dir, path)).isFile())
        .sort()
        .map((path) => [path, readFileSync(join(dir, path), 'utf8')]),
    );

  test('writes a stable tree that kubectl and kfkeep read alike', async () => {
    const [file, out, again] = [project(undefined, { interval: '1m' }), tempDir(), join(tempDir(), 'new')];
    expect(await kfkeep(['build', '-f', file, '--out', out])).toMatchObject({ code: 0, stdout: '' });
    await kfkeep(['build', '-f', file, '--out', again]);
    expect(contentOf(again)).toEqual(contentOf(out));
    expect(Object.keys(contentOf(out))).toEqual([
      'a/configmap_team_texts.yaml',
      'a/kustomization.yaml',
      expect.stringMatching(/^b\/clusterrole.rbac.authorization.k8s.io_system-view-\w{8}.yaml$/),
      'b/configmap_team_shared.yaml',
      'b/kustomization.yaml',
      'kfdef.yaml',
      'kustomization.yaml',
    ]);

    const inTeam = (object) => ({ ...object, metadata: { ...object.metadata, namespace: 'team' } });
    const wanted = new Set([
      inTeam(configMap('texts', texts)),
      inTeam(configMap('shared', { from: 'b' })),
      role('system:view'),
    ]);
    expect(new Set(objectsIn((await run('kubectl', ['kustomize', out])).stdout))).toEqual(wanted);
    expect(new Set(objectsIn((await kfkeep(['build', '-f', out])).stdout))).toEqual(wanted);
    expect(objectsIn(contentOf(out)['kfdef.yaml']!)[0]).toMatchObject({
      metadata: { name: 'demo', namespace: 'team' },
      spec: { interval: '1m', applications: [{ name: 'a' }, { name: 'b', dependsOn: ['a'] }] },
    });
  });

  test('removes its own stale files, and no others', async () => {
    const out = writeRepo({ 'README.md': 'mine', 'a/mine.yaml': 'mine' });
    await kfkeep(['build', '-f', project(), '--out', out]);
    await kfkeep(['build', '-f', project([{ name: 'c', path: 'a' }]), '--out', out]);
    expect(readdirSync(out).sort()).toEqual(['README.md', 'a', 'c', 'kfdef.yaml', 'kustomization.yaml']);
    expect(readdirSync(join(out, 'a'))).toEqual(['mine.yaml']);
  });

  test('does not write over the KfDef', async () => {
    const file = project();
    const before = contentOf(join(file, '..'));
    const { code, stderr } = await kfkeep(['build', '-f', file, '--out', join(file, '..')]);
    expect(code).toBe(2);
    expect(stderr).toContain('kfdef.yaml was not written by kfkeep build');
    expect(contentOf(join(file, '..'))).toEqual(before);
  });
});

describe('init', () => {
  const repo = () =>
    writeRepo({
      'all/kustomization.yaml': {
        resources: [
          '../apps/web/overlays/dev',
          '../apps/web/overlays/prod',
          '../kubeflow-apps',
          'extra.yaml',
          'https://example.com/a.yaml',
        ],
        namePrefix: 'my-',
      },
      'all/extra.yaml': configMap('extra'),
      'apps/web/overlays/dev/a.yaml': configMap('dev'),
      'apps/web/overlays/prod/a.yaml': configMap('prod'),
      'kubeflow-apps/kustomization.yaml': { resources: ['base'], namePrefix: 'own-' },
      'kubeflow-apps/base/kustomization.yaml': { resources: ['a.yaml'] },
      'kubeflow-apps/base/a.yaml': configMap('a'),
    });

  test('writes a KfDef that builds, and says what it cannot split', async () => {
    const { code, stdout, stderr } = await kfkeep(['init', '.', '--from', 'all'], { cwd: repo() });
    expect(code).toBe(0);
    for (const text of [stdout, stderr])
      expect(text).toMatch(/left out: "namePrefix".*\n.*left out: .*a\.yaml.* is remote/);
    expect(objectsIn(stdout)[0].spec.applications.map(({ name }) => name)).toEqual([
      'web-dev',
      'web-prod',
      'kubeflow-apps-2',
      'all-extra',
    ]);
    const built = await kfkeep(['build', '-f', '-'], { input: stdout });
    expect(objectsIn(built.stdout).map(({ metadata }) => metadata.name)).toEqual(['dev', 'prod', 'own-a', 'extra']);
  });

  test('names --from when the repo has no example', async () => {
    const { code, stderr } = await kfkeep(['init', repo()]);
    expect(code).toBe(2);
    expect(stderr).toMatch(/"example\/kustomization.yaml" does not exist.*--from/);
  });
});
