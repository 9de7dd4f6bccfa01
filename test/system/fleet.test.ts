import {
  kfkeep,
  privateKubernetes,
  sharedTemporal,
  startWorker,
  type TestWorker,
  uniqueName,
  until,
} from '../support/index.ts';
import { condition, configMap, isTrue, scenario } from '../support/scenario.ts';
import { secureTemporal } from '../support/temporal-proxy.ts';

let near: TestWorker;
let far: TestWorker;
let farCluster: Awaited<ReturnType<typeof privateKubernetes>>;
let secure: Record<string, string>;

beforeAll(async () => {
  secure = await secureTemporal((await sharedTemporal()).address);
  const startFar = async () => {
    farCluster = await privateKubernetes();
    return startWorker({
      kubernetes: farCluster,
      env: { ...secure, KFKEEP_LISTEN: '127.0.0.1:0', KFKEEP_OPERATOR: 'false' },
    });
  };
  [near, far] = await Promise.all([startWorker(), startFar()]);
});

test('one Temporal keeps two clusters, one over mutual TLS with an API key, and neither waits for the other', async () => {
  const namespace = uniqueName('fleet');
  const [here, there] = await Promise.all([near, far].map((worker) => scenario(worker, { namespace })));
  const place = (name: string) => ({ app: [configMap('place', { name })] });
  const placeOf = async (demo) => (await demo.get(configMap('place'))).data.name;
  await Promise.all([here.apply(place('near')), there.apply(place('far'))]);
  expect([await placeOf(here), await placeOf(there)]).toEqual(['near', 'far']);
  await until(
    async () => (await here.client.list({ namespace })).filter((status) => isTrue(status, 'Available')).length === 2,
  );
  const { stdout } = await kfkeep(['list', '-n', namespace], { env: secure });
  for (const { cluster } of [near, far]) expect(stdout).toMatch(new RegExp(`${cluster} .*Available`));

  // KFKEEP_OPERATOR=false means no.
  expect(await farCluster.api.get('/apis/kfdef.apps.kubeflow.org/v1')).toBeUndefined();

  await farCluster.stop();
  await there.send(place('far again'));
  await there.until((status) => condition(status, 'Pending').message.includes('no answer from the API server'));
  await here.apply(place('near again'));
  expect(await placeOf(here)).toBe('near again');
  const { listen } = far.logs().find(({ msg }) => msg === 'worker ready');
  const probe = (path: string) => fetch(`http://${listen}${path}`, { headers: { connection: 'close' } });
  await until(async () => (await (await probe('/readyz')).text()) === 'cannot use the API server\n');
  expect([(await probe('/readyz')).status, (await probe('/healthz')).status]).toEqual([503, 200]);
  expect(far.output() + (await (await probe('/metrics')).text())).not.toContain('marker-right');
});

test('a worker that Temporal turns away says what to check', async () => {
  const changes = [
    { TEMPORAL_API_KEY: 'wrong' },
    { TEMPORAL_TLS_CLIENT_CERT_PATH: '', TEMPORAL_TLS_CLIENT_KEY_PATH: '' },
  ];
  const results = await Promise.all(changes.map((change) => kfkeep(['worker'], { env: { ...secure, ...change } })));
  expect(results).toMatchObject([
    { code: 1, stderr: expect.stringContaining('refused access (bad key): check TEMPORAL_API_KEY') },
    { code: 1, stderr: expect.stringContaining('TEMPORAL_TLS_') },
  ]);
});
