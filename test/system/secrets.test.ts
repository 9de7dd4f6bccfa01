import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { payloadsIn, runsOf } from '../chaos/histories.ts';
import { atEndOfFile, startWorker, type TestWorker, uniqueName, until } from '../support/index.ts';
import { application, configMap, manifest, type Scenario, scenario, secret } from '../support/scenario.ts';

// The `!` makes each an invalid label value, which the API server quotes when it refuses one.
const markers = {
  rendered: 'Rendered!7f3a91c2',
  substituted: 'Substituted!5be0d846',
  credential: 'Credential-c41d09e7',
};
const basicCredential = btoa(`robot:${markers.credential}`);

let worker: TestWorker;
let demo: Scenario;
const places: Record<string, string> = {};
const authorizations: string[] = [];
let status;

/** A server that tells everyone what it was sent. */
async function startIndiscreetSource(): Promise<string> {
  const server = createServer(({ url, headers: { authorization = '' } }, response) => {
    authorizations.push(authorization);
    const told = `${authorization} ${markers.credential}`;
    if (url!.startsWith('/moved')) response.writeHead(302, { location: `/refused.tar.gz?token=${markers.credential}` });
    else response.writeHead(url!.startsWith('/page') ? 200 : 403, told, { 'content-type': 'text/plain' });
    response.end(told);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEndOfFile(() => server.close().closeAllConnections());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Has the API server refuse the Secret `guarded`, in words that quote its data. */
async function addIndiscreetPolicy(): Promise<void> {
  const name = uniqueName('policy');
  const version = 'admissionregistration.k8s.io/v1';
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }];
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': demo.namespace } };
  const validations = [
    {
      expression: "object.metadata.name != 'guarded'",
      messageExpression: "'too weak: ' + string(object.data.password)",
    },
  ];
  const policy = { matchConstraints: { resourceRules, namespaceSelector }, validations };
  await demo.create(manifest(version, 'ValidatingAdmissionPolicy', name, { spec: policy }));
  const binding = { policyName: name, validationActions: ['Deny'] };
  await demo.create(manifest(version, 'ValidatingAdmissionPolicyBinding', name, { spec: binding }));
  const tryOut = `/api/v1/namespaces/${demo.namespace}/secrets?dryRun=All`;
  const refusal = () =>
    worker.kubernetes.api.create(tryOut, secret('guarded', { password: markers.rendered })).catch(String);
  await until(async () => expect(await refusal()).toContain(btoa(markers.rendered)) ?? true);
}

beforeAll(async () => {
  worker = await startWorker({ args: ['--log-level', 'debug', '--listen', '127.0.0.1:0'] });
  demo = await scenario(worker);
  const { api } = worker.kubernetes;
  await api.createNamespace(demo.namespace);
  await demo.create(secret('values', { VALUE: markers.substituted }));
  await demo.create(secret('bearer', { bearerToken: markers.credential }));
  await demo.create(secret('basic', { username: 'robot', password: markers.credential }));
  const [host] = await Promise.all([startIndiscreetSource(), addIndiscreetPolicy()]);

  const inline = (yaml: string) => ({ 'kustomization.yaml': 'resources: [secret.yaml]', 'secret.yaml': yaml });
  const head = 'apiVersion: v1\nkind: Secret\nmetadata:';
  const kfDef: any = demo.kfDef(
    {
      installed: [secret('installed', { password: markers.rendered, other: 'none' })],
      'refused-by-policy': [secret('guarded', { password: markers.rendered })],
      'wrong-type': [manifest('v1', 'Secret', 'typed', { data: { password: [markers.rendered] } })],
      'not-base64': [manifest('v1', 'Secret', 'plain', { data: { password: markers.rendered } })],
      'bad-yaml': inline(`${head}\n  name: broken\nstringData:\n  password: *${markers.rendered}\n`),
      nameless: inline(`${head} {}\nstringData:\n  password: ${markers.rendered}\n`),
      'bad-label': [configMap('labelled')],
      'bad-patch': [configMap('patched')],
    },
    { substituteFrom: [{ kind: 'Secret', name: 'values' }] },
  );
  const patch = (name: string, kind: string, operation: object) =>
    (application(kfDef.spec, name).kustomizeConfig.patches = [
      { target: { kind }, patch: JSON.stringify([operation]) },
    ]);
  patch('installed', 'Secret', { op: 'replace', path: '/stringData/other', value: '${VALUE}' });
  patch('bad-label', 'ConfigMap', { op: 'add', path: '/metadata/labels', value: { label: '${VALUE}' } });
  patch('bad-patch', 'ConfigMap', { op: 'replace', path: '/missing/${VALUE}', value: '${VALUE}' });
  for (const [name, uri, credentials] of [
    ['refused', `http://${host}/refused.tar.gz`, 'bearer'],
    ['page', `http://${host}/page.tar.gz`, 'basic'],
    ['moved', `http://${host}/moved.tar.gz`, 'bearer'],
    ['git', `git::http://${host}/repo.git`, 'basic'],
  ]) {
    kfDef.spec.repos.push({ name, uri, secretRef: { name: credentials } });
    kfDef.spec.applications.push({ name, kustomizeConfig: { repoRef: { name } } });
  }

  const receipt = await demo.client.apply(kfDef, { cluster: worker.cluster });
  const error = await demo.wait(receipt).catch((caught) => caught);
  await demo.patch(secret('installed', {}), { data: { password: btoa('edited') } });
  status = await demo.until((it) => it.lastRepair && application(it, 'installed').phase === 'Available');

  const history: string[] = [];
  for await (const events of runsOf(demo.temporal, demo.workflowId))
    history.push(JSON.stringify(events), payloadsIn(events).join());
  const details = await demo.temporal.workflow.getHandle(demo.workflowId).query('__temporal_workflow_metadata');
  const { listen } = worker.logs().find((line) => line.listen);
  Object.assign(places, {
    history: history.join(),
    status: JSON.stringify([status, details]),
    log: worker.output(),
    error: `${error.stack} ${JSON.stringify(error)}`,
    metrics: await (await fetch(`http://${listen}/metrics`, { headers: { connection: 'close' } })).text(),
  });
});

test('the markers were in play, and each failure happened', async () => {
  const { data } = await demo.get(secret('installed', {}));
  expect(data).toEqual({ password: btoa(markers.rendered), other: btoa(markers.substituted) });
  expect(authorizations).toEqual(expect.arrayContaining([`Bearer ${markers.credential}`, `Basic ${basicCredential}`]));
  expect(status.applications.filter(({ phase }) => phase !== 'Failed')).toMatchObject([{ name: 'installed' }]);
  expect(application(status, 'refused-by-policy').message).toContain('too weak: ***');
  expect(application(status, 'bad-label').message).toContain('Invalid value: "***"');
});

test.each([
  ['history', 'too weak'],
  ['status', 'too weak'],
  ['log', 'bad-patch'],
  ['error', 'Degraded'],
  ['metrics', 'kfkeep_'],
])('no marker is in the %s', (place, landmark) => {
  expect(places[place]).toContain(landmark);
  // The ends of the markers survive any quoting or escaping of their `!`.
  const forms = [
    basicCredential,
    ...Object.values(markers).flatMap((marker) => [marker.slice(-8), btoa(marker).slice(0, -4)]),
  ];
  const leaks = forms.flatMap((form) => {
    const at = places[place].indexOf(form);
    return at < 0 ? [] : places[place].slice(Math.max(0, at - 200), at + 50);
  });
  expect(leaks).toEqual([]);
});

test("the cache is private to the worker's user", () => {
  const folders = readdirSync(worker.cacheDir);
  expect(folders).not.toEqual([]);
  for (const folder of folders) expect(statSync(join(worker.cacheDir, folder)).mode & 0o077).toBe(0);
});
