import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { NativeConnection } from '@temporalio/worker';
import { temporalSettings } from '../../client/connection.ts';
import { atEndOfFile, kfkeep, run, sharedTemporal, tempDir, temporal, uniqueName, until } from '../support/index.ts';

const input = JSON.stringify({
  apiVersion: 'kfdef.apps.kubeflow.org/v1',
  kind: 'KfDef',
  metadata: { name: 'demo' },
  spec: { secrets: [{ name: 'admin', secretSource: { literalSource: { value: 'MARKER' } } }] },
});

async function listen(server: Server): Promise<string> {
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `127.0.0.1:${(server.address() as any).port}`;
}

describe('with no worker', () => {
  const cluster = uniqueName('idle');
  let env: Record<string, string>;
  beforeAll(async () => {
    env = { TEMPORAL_ADDRESS: (await sharedTemporal()).address, KFKEEP_CLUSTER: cluster, KFKEEP_UI_URL: 'http://ui/' };
  });

  test('apply warns and waits, Ctrl-C leaves the workflow, and no literal is in its history', async () => {
    const apply = kfkeep(['apply', '-f', '-'], { input, env });
    await until(() => apply.stderr().includes(`start one with \`kfkeep worker --cluster ${cluster}\``));
    const { code, stderr } = await apply.kill('SIGINT');
    expect([code, stderr]).toEqual([
      130,
      expect.stringContaining(`http://ui/namespaces/default/workflows/${cluster}%2Fkubeflow%2Fdemo`),
    ]);

    const [history, status] = await Promise.all([
      temporal(['workflow', 'show', '--detailed', '-w', `${cluster}/kubeflow/demo`]),
      kfkeep(['status', 'demo'], { env }),
    ]);
    expect(history.stdout).toContain('KfDef');
    expect(history.stdout).not.toContain('MARKER');
    expect(status.stdout).toContain('is Pending (last known)');
  });

  test('list shows a fleet, and narrows it', async () => {
    const other = uniqueName('idle');
    for (const name of [cluster, other]) {
      const sent = await kfkeep(['apply', '-f', '-', '-n', cluster, '--cluster', name, '--wait', 'none'], {
        input,
        env,
      });
      expect(sent.code).toBe(0);
    }
    const clustersOf = async (...flags: string[]) =>
      JSON.parse((await kfkeep(['list', '-n', cluster, '-o', 'json', ...flags], { env })).stdout).map(
        (status: any) => status.cluster,
      );
    await until(async () => (await clustersOf()).join() === [cluster, other].sort().join());
    expect(await clustersOf('--cluster', other)).toEqual([other]);
  });

  test('a wait ends when the workflow is terminated', async () => {
    const apply = kfkeep(['apply', '-f', '-', '-n', 'ended'], { input, env });
    await until(() => apply.stderr().includes('Workflow: '));
    await temporal(['workflow', 'terminate', '-w', `${cluster}/ended/demo`]);
    expect(await apply).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('apply the KfDef to start it again'),
    });
  });

  test.each([
    [['delete', 'absent'], {}, 'there is no KfDef kubeflow/absent'],
    [['status', 'absent'], {}, 'there is no KfDef kubeflow/absent'],
    [['status', 'demo'], { TEMPORAL_NAMESPACE: 'absent' }, 'has no namespace absent'],
    [['apply', '-f', '-', '--timeout', '200ms'], {}, 'timed out after 200ms'],
  ])('%j exits 1 with %j', async (args, more, message) => {
    const result = await kfkeep(args, { input, env: { ...env, ...more } });
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  });
});

test('a Temporal that never answers is given up on', async () => {
  const address = await listen(createServer((socket) => socket.unref().on('error', () => {})));
  const { code, stderr } = await kfkeep(['list'], { env: { TEMPORAL_ADDRESS: address } });
  expect([code, stderr]).toEqual([1, expect.stringMatching(/cannot reach Temporal at .*: no answer\n.*`kfkeep up`/)]);
});

describe('behind mutual TLS and an API key', () => {
  const [cert, key] = ['tls.crt', 'tls.key'].map((name) => join(tempDir('tls'), name)) as [string, string];
  let env: Record<string, string>;

  beforeAll(async () => {
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=temporal.test';
    const extensions = ['subjectAltName=DNS:temporal.test', 'basicConstraints=critical,CA:FALSE'].flatMap((text) => [
      '-addext',
      text,
    ]);
    expect(await run('openssl', [...request.split(' '), ...extensions, '-out', cert, '-keyout', key])).toMatchObject({
      code: 0,
    });
    const upstream = connect(`http://${(await sharedTemporal()).address}`);
    const pem = readFileSync(cert);
    const proxy = createSecureServer({ cert: pem, key: readFileSync(key), ca: pem, requestCert: true });
    proxy.on('stream', (stream, headers) => {
      stream.on('error', () => {});
      if (headers.authorization !== 'Bearer right') {
        return stream.respond(
          { 'content-type': 'application/grpc', 'grpc-status': 16, 'grpc-message': 'bad key' },
          { endStream: true },
        );
      }
      const call = stream.pipe(upstream.request({ ...headers, ':scheme': 'http' }));
      const trailers = once(call, 'trailers');
      call.on('response', (response) => call.pipe(stream.respond(response, { waitForTrailers: true }) ?? stream));
      stream.on('wantTrailers', () => void trailers.then(([sent]) => stream.sendTrailers(sent)));
    });
    atEndOfFile(() => upstream.destroy());
    env = {
      TEMPORAL_ADDRESS: await listen(proxy),
      TEMPORAL_CONFIG_FILE: process.env.TEMPORAL_CONFIG_FILE!,
      TEMPORAL_API_KEY: 'right',
      TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: cert,
      TEMPORAL_TLS_CLIENT_CERT_PATH: cert,
      TEMPORAL_TLS_CLIENT_KEY_PATH: key,
    };
  });

  test('the CLI connects, and is told what is wrong when it cannot', async () => {
    const changes = [
      {},
      { TEMPORAL_API_KEY: 'wrong' },
      { TEMPORAL_TLS_SERVER_CA_CERT_PATH: '' },
      { TEMPORAL_TLS_CLIENT_CERT_PATH: '', TEMPORAL_TLS_CLIENT_KEY_PATH: '' },
      { TEMPORAL_TLS_CLIENT_KEY_PATH: '' },
    ];
    const results = await Promise.all(
      changes.map((change) => kfkeep(['list', '-o', 'json'], { env: { ...env, ...change } })),
    );
    expect(results.map(({ code, stderr }) => [code, stderr])).toEqual([
      [0, ''],
      [1, expect.stringContaining('refused access (bad key): check TEMPORAL_API_KEY')],
      [1, expect.stringMatching(/self.signed certificate.*TEMPORAL_TLS/s)],
      [1, expect.stringContaining('TEMPORAL_TLS')],
      [2, expect.stringContaining('TEMPORAL_TLS_CLIENT_KEY_PATH')],
    ]);
  });

  test("the same settings suit a worker's connection", async () => {
    const connection = await NativeConnection.connect(temporalSettings(env).connection);
    try {
      expect((await connection.workflowService.getSystemInfo({})).serverVersion).toMatch(/^\d/);
    } finally {
      await connection.close();
    }
  });
});
