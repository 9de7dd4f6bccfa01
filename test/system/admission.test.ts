import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { atEndOfFile, privateKubernetes, run, startWorker, tempDir, until } from '../support/index.ts';
import { application, configMap, deployment, isTrue, scenario, secret, webhook } from '../support/scenario.ts';

let worker, kubernetes;
beforeAll(async () => {
  kubernetes = await privateKubernetes({ webhooks: true });
  worker = await startWorker({ kubernetes });
});

/** A webhook's server, which drops every connection until it is told that it is up. */
async function backend() {
  const [key, cert] = ['key', 'cert'].map((name) => join(tempDir(), name));
  const subject = ['-subj', '/CN=hook', '-addext', 'subjectAltName=IP:127.0.0.1'];
  await run('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, ...subject]);
  const state = { isUp: false };
  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (request, response) => {
    if (!state.isUp) return void request.socket.destroy();
    void json(request).then(({ apiVersion, kind, request: { uid, name } }) => {
      const verdict = { uid, allowed: name !== 'banned', status: { message: 'that name is banned' } };
      response
        .setHeader('content-type', 'application/json')
        .end(JSON.stringify({ apiVersion, kind, response: verdict }));
    });
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', () => resolve(0)));
  atEndOfFile(() => server.close().closeAllConnections());
  return Object.assign(state, {
    clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: readFileSync(cert, 'base64') },
  });
}

test('what a fail-closed webhook guards waits for its backend, and all else lands', async () => {
  const s = await scenario(worker);
  const hook = await backend();
  const rules = [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['secrets'] }];
  const guard = [webhook('Validating', s.namespace, { failurePolicy: 'Fail', clientConfig: hook.clientConfig, rules })];
  await s.apply({ guard });
  await until(() =>
    kubernetes.api.create(`/api/v1/namespaces/${s.namespace}/secrets?dryRun=All`, secret('probe', {})).then(
      () => false,
      () => true,
    ),
  );

  await s.send({
    guard,
    mixed: [secret('guarded', {}), configMap('beside')],
    free: [deployment('web')],
    denied: [secret('banned', {})],
  });
  const status = await s.until(
    (now) => application(now, 'free')?.phase === 'Available' && application(now, 'mixed').phase === 'Waiting',
  );
  expect(application(status, 'mixed')).toMatchObject({
    reason: 'WebhookNotReady',
    applied: 1,
    message: expect.stringContaining('hook.example.com'),
  });
  expect([isTrue(status, 'Pending'), isTrue(status, 'Degraded')]).toEqual([true, false]);

  hook.isUp = true;
  const settled = await s.until(
    (now) => application(now, 'mixed').phase === 'Available' && application(now, 'denied').phase === 'Failed',
  );
  expect(application(settled, 'denied')).toMatchObject({
    reason: 'Denied',
    message: expect.stringContaining('that name is banned'),
  });
});

test('the watches outlast a restart of the API server', async () => {
  const s = await scenario(worker);
  await s.apply({ app: [configMap('a')] }, { interval: '1h' });
  await kubernetes.restart();
  for (let round = 0; round < 2; round++) {
    await until(() => s.remove(configMap('a')));
    expect(await until(() => s.get(configMap('a')))).toMatchObject({ data: { key: 'value' } });
  }
});
