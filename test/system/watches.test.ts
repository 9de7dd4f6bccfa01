import { createServer } from 'node:http';
import { Agent, request } from 'node:https';
import { join } from 'node:path';
import { atEndOfFile, sharedKubernetes, startWorker, until, writeRepo } from '../support/index.ts';
import { application, configMap, customKind, scenario } from '../support/scenario.ts';

let worker;
const watches = new Map();
const faults = { mute: false, refuse: undefined as RegExp | undefined };

beforeAll(async () => {
  const { server, ca, token } = await sharedKubernetes();
  const agent = new Agent({ ca, keepAlive: true });
  const proxy = createServer((incoming, response) => {
    if (faults.refuse?.test(incoming.url)) return void response.writeHead(404).end('404 page not found');
    const isWatch = incoming.url.includes('watch=true');
    const outgoing = request(server + incoming.url, {
      method: incoming.method,
      headers: { ...incoming.headers, host: new URL(server).host },
      agent,
    });
    outgoing.on('error', () => response.destroy());
    outgoing.on('response', (reply) => {
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      if (isWatch) watches.set(response, incoming.url);
      reply.on('data', (chunk) => (isWatch && faults.mute) || response.writableEnded || response.write(chunk));
      reply.on('end', () => response.end()).on('error', () => {});
    });
    response.on('close', () => watches.delete(response) && outgoing.destroy());
    incoming.pipe(outgoing);
  });
  await new Promise((resolve) => proxy.listen(0, '127.0.0.1', () => resolve(0)));
  atEndOfFile(() => (proxy.close().closeAllConnections(), agent.destroy()));
  const kubeconfig = {
    clusters: [
      { name: 'c', cluster: { server: `http://127.0.0.1:${proxy.address().port}`, 'insecure-skip-tls-verify': true } },
    ],
    users: [{ name: 'u', user: { token } }],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u' } }],
    'current-context': 'x',
  };
  worker = await startWorker({ env: { KUBECONFIG: join(writeRepo({ kubeconfig }), 'kubeconfig') } });
});

afterEach(() => Object.assign(faults, { mute: false, refuse: undefined }));

const watchesOf = (plural) =>
  [...watches].filter(([, url]) => url.includes(`/${plural}?`)).map(([response]) => response);

test('KfDefs share one watch for a kind, which ends with the last of them', async () => {
  const all = await Promise.all([1, 2, 3].map(() => scenario(worker)));
  await Promise.all(all.map((s) => s.apply({ app: [configMap('a')] })));
  await until(() => watchesOf('configmaps').length > 0);
  expect(watchesOf('configmaps')).toHaveLength(1);
  await Promise.all(all.map((s) => s.delete()));
  await until(() => watchesOf('configmaps').length === 0);
});

test('after 410 Gone, what was missed is repaired', async () => {
  const s = await scenario(worker);
  await s.apply({ app: [configMap('deleted'), configMap('edited')] }, { interval: '1h' });
  await until(() => watchesOf('configmaps').length > 0);
  faults.mute = true;
  await s.remove(configMap('deleted'));
  await s.patch(configMap('edited'), { data: { key: 'edited' } });
  const gone = { type: 'ERROR', object: { kind: 'Status', code: 410, message: 'too old resource version' } };
  for (const response of watchesOf('configmaps')) response.end(`${JSON.stringify(gone)}\n`);
  await until(() => s.get(configMap('deleted')));
  expect(await until(async () => (await s.get(configMap('edited'))).data.key === 'value')).toBe(true);
});

test('with every watch broken, the timer repairs', async () => {
  const s = await scenario(worker);
  faults.mute = true;
  await s.apply({ app: [configMap('a')] }, { interval: '1s' });
  await s.remove(configMap('a'));
  expect(await until(() => s.get(configMap('a')))).toMatchObject({ data: { key: 'value' } });
  await s.delete();
});

test('a kind that discovery fails to list does not read as removed', async () => {
  const s = await scenario(worker);
  const { crd, resource } = customKind();
  await s.create(crd);
  await s.apply({ app: [resource('stays'), resource('goes')] });
  faults.refuse = new RegExp(`^/apis/${crd.spec.group}`);
  await s.send({ app: [resource('stays')] });
  await s.until((status) => status.generation === 2 && application(status, 'app').reason === 'UnknownKind');
  expect(await s.get(resource('stays'))).toBeDefined();
  faults.refuse = undefined;
  await until(async () => !(await s.get(resource('goes'))));
  expect(await s.get(resource('stays'))).toBeDefined();
});
