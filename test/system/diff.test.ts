import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { isWrite, projectRoot, startWorker, uniqueName, until, writeRepo } from '../support/index.ts';
import {
  claim,
  configMap,
  customKind,
  deployment,
  held,
  inNamespace,
  job,
  manifest,
  namespaceOf,
  scenario,
  secret,
  service,
  withMetadata,
} from '../support/scenario.ts';

const plugin = `
import { done, Plugin } from '${pathToFileURL(join(projectRoot, 'dist/engine/plugins/api.js')).href}';
let runs = 0;
export default class extends Plugin {
  kind = 'KfTeamPlugin';
  before = async () => done({ app: { host: 'of-run-' + ++runs } });
  transform = (objects, { spec }) => objects.map((o) => ({ ...o, metadata: { ...o.metadata, labels: spec } }));
}`;

let worker;
beforeAll(async () => {
  worker = await startWorker({ args: ['--plugin', join(writeRepo({ 'plugin.mjs': plugin }), 'plugin.mjs')] });
});

const objectsOf = (preview) => preview.applications.flatMap(({ objects }) => objects);
const fates = (preview) => Object.fromEntries(objectsOf(preview).map((o) => [`${o.kind} ${o.name}`, o.action]));
const row = (preview, name) => objectsOf(preview).find((object) => object.name === name);
const edits = ({ diff }) => diff.split('\n').flatMap((line) => (/^[+-]/.test(line) ? line.replace(/ +/, '') : []));
const diff = (s, applications, spec?) => s.client.diff(s.kfDef(applications, spec), { cluster: s.id.cluster });
const fileOf = (kfDef) => join(writeRepo({ 'kfdef.yaml': kfDef }), 'kfdef.yaml');

test('a KfDef that is not installed is previewed ahead of its namespace and CRD, and nothing is written', async () => {
  const s = await scenario(worker);
  const { crd, resource } = customKind();
  const mark = await worker.kubernetes.audit.mark();
  const preview = await diff(s, {
    app: [crd, resource('one'), configMap('settings'), inNamespace(uniqueName('absent'), configMap('homeless'))],
  });
  expect(fates(preview)).toEqual({
    [`Namespace ${s.namespace}`]: 'create',
    [`CustomResourceDefinition ${crd.metadata.name}`]: 'create',
    'Widget one': 'create',
    'ConfigMap settings': 'create',
    'ConfigMap homeless': 'error',
  });
  expect(row(preview, 'one').message).toMatch(/its CRD comes first/);
  expect(edits(row(preview, 'settings'))).toContain('+key: value');
  const requests = await worker.kubernetes.audit.since(mark, worker);
  expect(requests.some(({ dryRun }) => dryRun)).toBe(true);
  expect(requests.filter(isWrite)).toEqual([]);
  expect(await s.client.list({ cluster: worker.cluster })).toEqual([]);
});

test('the diff foretells what apply then does, and is empty afterwards', async () => {
  const s = await scenario(worker);
  const [old, reused] = [uniqueName('old'), uniqueName('reused')];
  const reader = deployment('reader', { container: { envFrom: [{ configMapRef: { name: 'settings' } }] } });
  const once = (data) => withMetadata(configMap('once', data), { labels: { 'opendatahub.io/configurable': 'true' } });
  const same = [reader, service('same'), job('done')];
  const gone = [configMap('gone'), claim('data'), namespaceOf(old), namespaceOf(reused)];
  await s.apply(
    { app: [...same, configMap('settings'), deployment('moved'), once({ a: '1' })], old: gone },
    {},
    'applied',
  );
  const next = [
    ...same,
    configMap('settings', { key: 'other' }),
    deployment('moved', { app: 'elsewhere' }),
    once({ a: '2' }),
    inNamespace(reused, configMap('newcomer')),
  ];

  const refused = await diff(s, { app: next });
  expect(row(refused, 'moved')).toMatchObject({ action: 'error', message: expect.stringMatching(/spec\.force/) });

  const spec = { force: true, pruneAfter: 'applied' };
  const preview = await diff(s, { app: next }, { ...spec, approval: 'destructive' });
  expect(fates(preview)).toEqual({
    'ConfigMap settings': 'change',
    'Deployment reader': 'change',
    'Deployment moved': 'recreate',
    'ConfigMap newcomer': 'create',
    'ConfigMap gone': 'prune',
    'PersistentVolumeClaim data': 'keep',
    [`Namespace ${old}`]: 'prune',
    [`Namespace ${reused}`]: 'keep',
  });
  expect(edits(row(preview, 'settings'))).toEqual(['-key: value', '+key: other']);
  expect(edits(row(preview, 'reader')).join()).toMatch(/rolled-for-revision/);
  expect(edits(row(preview, 'moved'))).toEqual(['-app: moved', '+app: elsewhere', '-app: moved', '+app: elsewhere']);
  expect(preview.warnings).toEqual([expect.stringMatching(/wait for approval/)]);

  const uid = await s.uid(deployment('moved'));
  await s.apply({ app: next }, spec, 'applied');
  expect(await s.uid(deployment('moved'))).not.toBe(uid);
  expect((await s.get(reader)).metadata.generation).toBe(2);
  expect((await Promise.all(gone.map(s.get))).map(Boolean)).toEqual([false, true, false, true]);
  expect(await diff(s, { app: next }, spec)).toMatchObject({ applications: [], summary: { unchanged: next.length } });
});

test('drift shows, but not in what is held, ignored or left to an autoscaler; and it is still repaired', async () => {
  const s = await scenario(worker);
  const names = ['edited', 'deleted', 'held', 'ignored'];
  const app = [...names.map((name) => configMap(name)), deployment('scaled', { replicas: 1 })];
  const spec = { ignore: [{ paths: ['/data/key'], target: { name: 'ignored' } }] };
  await s.apply({ app }, spec);
  await s.wait(await s.client.suspend(s.id));
  const data = { key: 'by hand' };
  await s.patch(app[0], { data }, { manager: 'kubectl-edit' });
  await s.remove(app[1]);
  await s.patch(app[2], { data, metadata: { annotations: { 'kfkeep.dev/reconcile': 'disabled' } } });
  await s.patch(app[3], { data });
  await worker.kubernetes.api.patch(`${s.path(app[4])}/scale`, { spec: { replicas: 3 } });

  const preview = await diff(s, { app }, spec);
  expect(fates(preview)).toEqual({
    'ConfigMap edited': 'change',
    'ConfigMap deleted': 'create',
    'ConfigMap held': 'skip',
  });
  expect(row(preview, 'edited').message).toBe('it was changed in the cluster by kubectl-edit');
  expect(edits(row(preview, 'edited'))).toEqual(['-key: by hand', '+key: value']);
  expect(preview.warnings).toEqual([expect.stringMatching(/resumed/)]);
  const warned = await diff(s, { app }, { ...spec, driftDetection: { mode: 'warn' } });
  expect(Object.values(fates(warned))).toEqual(['skip', 'skip', 'skip']);
  const { objects } = await s.client.objects(s.id, 'app');
  expect(objects.slice(0, 4).map(({ state }) => state)).toEqual(['Missing', 'Differs', 'Held', 'Healthy']);

  // This KfDef agrees with the drift, which a real pass must not learn from.
  await diff(s, { app: [configMap('edited', data)] });
  await s.wait(await s.client.resume(s.id));
  await until(async () => (await s.get(app[0])).data.key === 'value');
});

test('an adoption shows the fields that go with the earlier applier', async () => {
  const s = await scenario(worker);
  await worker.kubernetes.api.createNamespace(s.namespace);
  const env = [
    { name: 'KEPT', value: '1' },
    { name: 'DROPPED', value: '2' },
  ];
  const before = deployment('web', { container: { env } });
  await worker.kubernetes.api.apply(s.path(before), before, { manager: 'kubectl' });
  const app = [deployment('web', { container: { env: env.slice(0, 1) } })];
  const web = row(await diff(s, { app }), 'web');
  expect(web.message).toMatch(/adopted/);
  expect(edits(web)).toEqual(['-- name: DROPPED', "-value: '2'"]);
  await s.apply({ app });
  expect((await s.get(before)).spec.template.spec.containers[0].env).toEqual(env.slice(0, 1));
});

test('an application that fails is an error, and nothing reads as removed', async () => {
  const s = await scenario(worker);
  const fine = [configMap('fine')];
  await s.apply({ broken: [configMap('a')], emptied: [configMap('b')], dropped: [configMap('c')], fine });
  const preview = await diff(s, {
    broken: { 'kustomization.yaml': 'resources: [missing.yaml]' },
    emptied: { 'kustomization.yaml': 'resources: []' },
    fine: [...fine, manifest('v1', 'ConfigMap', 'misspelt', { dta: {} }), manifest('no.example.com/v1', 'Odd', 'odd')],
  });
  const errors = preview.applications.flatMap(({ name, error }) => (error ? [[name, error.message]] : []));
  expect(errors).toEqual([
    ['broken', expect.stringContaining('missing.yaml')],
    ['emptied', expect.stringContaining('allowEmpty')],
  ]);
  expect(fates(preview)).toEqual({ 'ConfigMap misspelt': 'error', 'Odd odd': 'error', 'ConfigMap c': 'skip' });
  expect((await diff(s, {})).refusal).toMatch(/allowEmpty/);
});

test('no secret value, old or new, reaches Temporal, and each change shows', async () => {
  const s = await scenario(worker);
  await worker.kubernetes.api.createNamespace(s.namespace);
  const values = { old: 'old-substituted', new: 'new-substituted', a: 'first-password', b: 'second-password' };
  const source = secret('values', { TOKEN: values.old });
  await s.create(source);
  const lastApplied = { 'kubectl.kubernetes.io/last-applied-configuration': '{"stringData":{"k":"long-forgotten"}}' };
  await s.create(withMetadata(secret('adopted', { k: 'set-by-hand' }), { annotations: lastApplied }));
  const kfDefWith = (objects, path) => {
    const kfDef = s.kfDef(
      { app: [configMap('settings'), ...objects] },
      { substituteFrom: [{ kind: 'Secret', name: 'values' }] },
    );
    const patch = JSON.stringify([{ op: 'add', path, value: 'Bearer ${TOKEN}' }]);
    kfDef.spec.applications[0].kustomizeConfig.patches = [{ patch, target: { name: 'settings' } }];
    return kfDef;
  };
  const { cluster } = worker;
  await s.wait(
    await s.client.apply(kfDefWith([secret('login', { password: values.a, user: 'the-user' })], '/data/was'), {
      cluster,
    }),
  );
  await s.patch(source, { stringData: { TOKEN: values.new } });
  const next = [secret('login', { password: values.b, user: 'the-user' }), secret('adopted', { k: values.b })];
  const preview = await s.client.diff(kfDefWith(next, '/data/is'), { cluster });

  expect(edits(row(preview, 'login'))).toEqual(['-password: *** (before)', '+password: *** (after)']);
  expect(edits(row(preview, 'settings'))).toEqual(['+is: Bearer *** (after)', '-was: Bearer *** (before)']);
  expect(edits(row(preview, 'adopted'))).toEqual(expect.arrayContaining(['-k: *** (before)', '+k: *** (after)']));

  const [{ workflowId }] = await until(async () => {
    const found = [];
    const query = `WorkflowId STARTS_WITH 'preview/${s.workflowId}/'`;
    for await (const execution of s.temporal.workflow.list({ query })) found.push(execution);
    return found.length > 0 && found;
  });
  const handle = s.temporal.workflow.getHandle(workflowId);
  const sent = gunzipSync(Buffer.from((await handle.result()).value.data, 'base64')).toString();
  expect(JSON.parse(sent)).toEqual(preview);
  const marks = Object.values((await s.get(next[0])).metadata.labels).filter((value) => value !== 'true');
  expect(marks).toHaveLength(1);
  for (const value of [...Object.values(values), 'the-user', 'set-by-hand', 'long-forgotten', ...marks]) {
    expect(sent).not.toContain(value);
    expect(sent).not.toContain(Buffer.from(value).toString('base64'));
  }
});

test("a preview has only the rights of the KfDef's service account", async () => {
  const s = await scenario(worker);
  await worker.kubernetes.api.createNamespace(s.namespace);
  await worker.kubernetes.serviceAccount(s.namespace, 'tenant');
  await s.create(configMap('private', { key: 'not for the tenant' }));
  const preview = await diff(s, { app: [configMap('private'), configMap('new')] }, { serviceAccountName: 'tenant' });
  expect(fates(preview)).toEqual({ 'ConfigMap private': 'error', 'ConfigMap new': 'error' });
  expect(row(preview, 'private').message).toMatch(/Forbidden.*tenant/);
  expect(JSON.stringify(preview)).not.toContain('not for the tenant');
});

test('a preview is bound to the cluster that its KfDef was installed on', async () => {
  const s = await scenario(worker);
  await s.apply({ app: [configMap('settings')] });
  const basis: any = await s.temporal.workflow.getHandle(s.workflowId).query('previewBasis');
  expect(basis.scope.clusterUid).toBe(await s.uid(namespaceOf('kube-system')));
  basis.scope.clusterUid = 'of-another-cluster';
  const outcome = await s.temporal.workflow.execute('kfDefPreviewWorkflow', {
    workflowId: uniqueName('preview'),
    taskQueue: `kfkeep-${worker.cluster}`,
    args: [{ id: s.id, question: { type: 'diff', kfDef: s.kfDef({ app: [] }) }, basis, page: 0 }],
  });
  expect(outcome).toMatchObject({ type: 'failed', reason: 'WrongCluster' });
});

test("a plugin's transform and last parameters count, and its steps do not run", async () => {
  const s = await scenario(worker);
  const app = {
    'kustomization.yaml': 'configMapGenerator: [{name: s, envs: [params.env], options: {disableNameSuffixHash: true}}]',
    'params.env': 'host=placeholder\n',
  };
  const using = (team) => ({ plugins: [{ kind: 'KfTeamPlugin', spec: { team } }] });
  await s.apply({ app }, using('red'));
  expect((await s.get(configMap('s'))).data.host).toBe('of-run-1');
  expect(await diff(s, { app }, using('red'))).toMatchObject({ applications: [], warnings: [] });
  const changed = await diff(s, { app }, using('blue'));
  expect(edits(row(changed, 's'))).toEqual(['-team: red', '+team: blue']);
  expect(changed.warnings).toEqual([expect.stringContaining('KfTeamPlugin is new or changed')]);
});

test('delete --dry-run foretells the teardown, and its refusal', async () => {
  const s = await scenario(worker);
  const other = await scenario(worker, { name: 'other', namespace: s.namespace });
  const home = uniqueName('home');
  const app = [configMap('own'), configMap('shared'), namespaceOf(home), inNamespace(home, claim('data'))];
  await s.apply({ app }, { deletionProtection: true }, 'applied');
  await other.apply({ app: [app[1]] });
  await s.create(inNamespace(home, configMap('stranger')));
  const mark = await worker.kubernetes.audit.mark();
  const refused = await worker.kfkeep(['delete', 'demo', '-n', s.namespace, '--dry-run']);
  expect(refused.code).toBe(1);
  expect(refused.stdout).toContain(`keep PersistentVolumeClaim ${home}/data: it holds data`);
  expect(refused.stdout).toMatch(/1 to delete, 3 to keep\nThe delete would be refused: spec.deletionProtection/);
  expect((await worker.kubernetes.audit.writesSince(mark, worker)).filter(({ verb }) => verb === 'delete')).toEqual([]);

  await s.apply({ app }, {}, 'applied');
  const actionsIn = (preview) => app.map(({ metadata }) => row(preview, metadata.name)?.action);
  expect(actionsIn(await s.client.previewDelete(s.id, { orphan: true }))).toEqual(['keep', 'keep', 'keep', 'keep']);
  expect(actionsIn(await s.client.previewDelete(s.id))).toEqual(['delete', 'keep', 'keep', 'keep']);
  await s.delete();
  expect((await Promise.all(app.map(s.get))).map(Boolean)).toEqual([false, true, true, true]);

  await expect(s.client.previewDelete(s.id)).rejects.toMatchObject({ reason: 'NotFound' });
  const withData = await s.client.previewDelete(s.id, { deleteData: true });
  expect(actionsIn(withData)).toEqual([undefined, undefined, 'delete', 'delete']);
  expect(row(withData, home).message).toBe(`with it go ConfigMap ${home}/stranger`);
});

test('the commands print for people and for programs, with their exit status', async () => {
  const s = await scenario(worker);
  const waiting = held(deployment('slow'));
  await s.apply({ app: [configMap('settings'), waiting] }, {}, 'applied');
  const file = fileOf(s.kfDef({ app: [configMap('settings'), waiting] }));
  const [same, objects, unknown, unserved] = await Promise.all([
    worker.kfkeep(['diff', '-f', file]),
    worker.kfkeep(['status', '-f', file, '--application', 'app']),
    worker.kfkeep(['status', '-f', file, '--application', 'ap']),
    worker.kfkeep(['diff', '-f', file, '--cluster', uniqueName('unserved')]),
  ]);
  expect(same).toMatchObject({
    code: 0,
    stdout: `KfDef ${s.namespace}/demo in cluster ${worker.cluster}: no differences, 2 unchanged\n`,
  });
  expect(objects.stdout).toMatch(
    /OBJECT +STATE +MESSAGE\nDeployment \S+\/slow +Unhealthy +\S.*\nConfigMap \S+ +Healthy\n$/,
  );
  expect(unknown).toMatchObject({ code: 2, stderr: expect.stringContaining('no application "ap": it has app') });
  expect(unserved).toMatchObject({ code: 1, stderr: expect.stringMatching(/no worker serves .* `kfkeep worker/) });

  s.kfDef({ app: [configMap('settings', { key: 'red \x1b[31m' }), waiting] });
  const [coloured, json] = await Promise.all([
    worker.kfkeep(['diff', '-f', file], { env: { FORCE_COLOR: '1', NO_COLOR: undefined } }),
    worker.kfkeep(['diff', '-f', file, '-o', 'json']),
  ]);
  expect([coloured.code, json.code]).toEqual([1, 1]);
  expect(coloured.stdout).toContain('\x1b[31m-  key: value\x1b[0m\n\x1b[32m+  key: "red \\e[31m"\x1b[0m');
  expect(JSON.parse(json.stdout).summary).toMatchObject({ change: 1, unchanged: 1, error: 0 });
});

test('a report of several payloads survives the death of its worker, for one with an empty disk', async () => {
  const s = await scenario(worker);
  const texts = Array.from({ length: 4 }, () => randomBytes(450_000).toString('base64'));
  const pending = diff(s, { app: texts.map((key, index) => configMap(`large-${index}`, { key })) });
  const query = `WorkflowId STARTS_WITH 'preview/${s.workflowId}/'`;
  await until(async () => (await s.temporal.workflow.count(query)).count > 1, { intervalMs: 5 });
  await worker.kill();
  let hasEnded = false;
  void pending.finally(() => (hasEnded = true));
  worker = await startWorker({ cluster: worker.cluster });
  expect(hasEnded).toBe(false);
  const preview = await pending;
  texts.forEach((text, index) => expect(row(preview, `large-${index}`).diff.includes(text)).toBe(true));
});
