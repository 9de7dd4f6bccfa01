import { Order } from '../../../engine/objects/order.ts';
import { buildWanted } from '../../../engine/objects/wanted.ts';
import { Observations } from '../../../engine/store/observations.ts';
import { writeInOrder } from '../../../engine/sync/write-in-order.ts';
import { configMap, customKind, deployment } from '../../support/scenario.ts';
import { until } from '../../support/until.ts';

const find = async (apiVersion, kind) => ({ apiVersion, kind, plural: kind, namespaced: !/Definition/.test(kind) });
const reader = (name: string, config: string) =>
  deployment(name, { pod: { volumes: [{ name: 'v', configMap: { name: config } }] } });
const { crd } = customKind('Widget', { group: 'example.com' });
const largeCrd = { ...crd, metadata: { name: 'large', annotations: { padding: 'x'.repeat(20_000) } } };

/** One worker and an empty cluster. A write of an object named in `held` ends when its promise does. */
async function worker(applications: Record<string, any[]>, held: Record<string, Promise<void>> = {}) {
  const bundles = Object.entries(applications).map(([name, objects]) => ({
    name,
    bundle: { objects, sensitive: [], mode: 'plain' as const },
  }));
  const wanted = await buildWanted(bundles, 'ns', find);
  const observations = new Observations();
  const observed = observations.of('ns/demo');
  const abort = new AbortController();
  const written: string[] = [];
  const lookups: string[] = [];
  const kube = { get: async ({ name }) => void lookups.push(name) };
  const context = { services: { observations }, holder: 'ns/demo', signal: abort.signal, kube, actor: kube };

  function apply(application: string) {
    const items = wanted.byApplication.get(application)!;
    const pass: any = {
      context,
      record: { objects: {} },
      results: new Map(),
      writes: new Map(items.map(({ key }) => [key, undefined])),
      async write({ key, ref, digest }) {
        pass.writes.delete(key);
        await held[ref.name];
        written.push(ref.name);
        pass.results.set(key, {});
        observed.objects.set(key, { want: digest } as any);
      },
    };
    return observed.during([...pass.writes.keys()], () => writeInOrder(pass, new Order(wanted, new Map()), items, []));
  }
  return { apply, written, lookups, abort };
}

function gate() {
  let open!: () => void;
  return { opened: new Promise<void>((resolve) => (open = resolve)), open };
}

test("an object follows another step's write, with no request and before that step ends", async () => {
  const [settings, slow] = [gate(), gate()];
  const { apply, written, lookups } = await worker(
    { a: [configMap('settings'), configMap('slow')], b: [reader('web', 'settings'), configMap('own')] },
    { settings: settings.opened, slow: slow.opened },
  );
  const [a, b] = [apply('a'), apply('b')];
  await until(() => written.includes('own'));
  settings.open();
  expect(await b).toEqual([]);
  expect([written, lookups]).toEqual([['own', 'settings', 'web'], []]);
  slow.open();
  await a;
});

test('two steps that need objects of each other both finish', async () => {
  const { apply, written } = await worker({
    a: [configMap('of-a'), reader('a', 'of-b')],
    b: [configMap('of-b'), reader('b', 'of-a')],
  });
  expect(await Promise.all([apply('a'), apply('b')])).toEqual([[], []]);
  expect(written).toHaveLength(4);
});

test('a wait for a step that is not running here is left to the workflow', async () => {
  const { apply, written, lookups } = await worker({ a: [configMap('settings')], b: [reader('web', 'settings')] });
  expect(await apply('b')).toEqual(['a']);
  expect([written, lookups]).toEqual([[], ['settings']]);
});

test('a wait for a step that is stuck is left to the workflow, and a cancelled one ends', async () => {
  const { apply, abort } = await worker(
    { a: [configMap('settings')], b: [reader('web', 'settings')] },
    { settings: gate().opened },
  );
  void apply('a');
  expect(await apply('b')).toEqual(['a']);
  const cancelled = apply('b');
  abort.abort();
  await expect(cancelled).rejects.toMatchObject({ name: 'AbortError' });
});

test("a large unused CRD goes after other applications' objects, and after its own that waited for them", async () => {
  const { apply, written } = await worker({
    a: [configMap('settings'), deployment('other')],
    b: [largeCrd, configMap('own'), reader('web', 'settings')],
  });
  await Promise.all([apply('a'), apply('b')]);
  expect([written.length, written.at(-1)]).toEqual([5, 'large']);
});
