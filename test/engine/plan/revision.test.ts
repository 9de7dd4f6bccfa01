import fc from 'fast-check';
import { changesNothing, isSameAsStored, planPrune, planRevision } from '../../../engine/plan/revision.ts';
import { blankRecord } from '../../../engine/store/record.ts';
import { buildWanted } from '../../../engine/objects/wanted.ts';

const names = ['a', 'b', 'c', 'd', 'e', 'f'];
const keyOf = (name) => `/ConfigMap/ns/${name}`;
const someNames = fc.subarray(names);

/** A render of three applications, any of which may fail or be left out, and then what goes wrong in the cluster. */
const step = fc.record({
  renders: fc.array(
    fc.oneof(fc.constant('fails'), fc.constant('absent'), fc.dictionary(fc.constantFrom(...names), fc.nat(1))),
    { minLength: 3, maxLength: 3 },
  ),
  unhealthy: someNames,
  undeletable: someNames,
  crashesBeforePrune: fc.boolean(),
});

const blank = blankRecord({ startedAt: 0, sequence: 0 }, '');
const find = async (apiVersion, kind) => ({ apiVersion, kind, plural: 'configmaps', namespaced: true });

async function propose(contents: Map<string, object>, whole: boolean) {
  const bundles = [...contents].map(([name, content]) => {
    const objects = Object.entries(content).map(([object, value]) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: object },
      data: { value },
    }));
    return { name, bundle: { objects, sensitive: [], mode: 'plain' } };
  });
  const { items } = await buildWanted(bundles, 'ns', find);
  return {
    applications: [],
    items,
    whole,
    rollOnConfigChange: true,
    time: '',
    cause: '',
    sources: [],
    outcome: 'Superseded',
  };
}

test('for any revisions and failures, nothing wanted is pruned and nothing unwanted is forgotten', async () => {
  let pruned = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 14, size: 'max' }), async (steps) => {
      let record = blank;
      let contents = new Map<string, object>();
      const cluster = new Set<string>();
      const settle = {
        renders: [{ a: 0 }, 'absent', 'absent'],
        unhealthy: [],
        undeletable: [],
        crashesBeforePrune: false,
      };

      for (const { renders, unhealthy, undeletable, crashesBeforePrune } of [...steps, settle]) {
        const before = { contents, record };
        contents = new Map(
          renders.flatMap((render, index) =>
            render === 'absent'
              ? []
              : [[`${index}`, render === 'fails' ? (before.contents.get(`${index}`) ?? {}) : render]],
          ),
        );
        const whole = !renders.includes('fails');
        const wanted = new Set([...contents.values()].flatMap(Object.keys).map(keyOf));
        const proposal = await propose(contents, whole);
        const plan = planRevision(record, proposal);
        record = plan.record;
        expect(changesNothing(record, planRevision(record, proposal))).toBe(true);
        expect(record.revisions.length).toBeLessThanOrEqual(10);
        for (const key of wanted) cluster.add(key);
        expect(Object.keys(record.objects).sort()).toEqual([...cluster].sort());
        if (crashesBeforePrune) continue;

        const unsettled = unhealthy.map(keyOf).filter((key) => wanted.has(key));
        const { due, awaiting } = planPrune(
          record,
          wanted,
          unsettled.map((key) => ({ key, reason: '' })),
        );
        expect([...due, ...awaiting.keys()].sort()).toEqual([...cluster].filter((key) => !wanted.has(key)).sort());
        const isNewAndSick = unsettled.some((key) => before.record.objects[key]?.digest !== record.objects[key].digest);
        if (!whole || isNewAndSick) expect([...due]).toEqual([]);
        for (const key of [...due].filter((candidate) => !undeletable.map(keyOf).includes(candidate))) {
          cluster.delete(key);
          record = {
            ...record,
            objects: Object.fromEntries(Object.entries(record.objects).filter(([other]) => other !== key)),
          };
          pruned++;
        }
      }
      expect([...cluster]).toEqual([keyOf('a')]);
    }),
    { seed: 20_261_225, numRuns: 300 },
  );
  expect(pruned).toBeGreaterThan(300);
});

test('make before break holds when the replacement comes in an earlier, partial revision', async () => {
  let record = blank;
  const commits = [
    [{ slow: { a: 0 } }, true],
    [{ slow: { a: 0 }, quick: { b: 0 } }, false],
    [{ slow: { c: 0 }, quick: { b: 0 } }, true],
  ];
  for (const [contents, whole] of commits)
    ({ record } = planRevision(record, await propose(new Map(Object.entries(contents)), whole)));
  const { awaiting } = planPrune(record, new Set(['b', 'c'].map(keyOf)), [{ key: keyOf('b'), reason: 'b is sick' }]);
  expect([...awaiting]).toEqual([[keyOf('a'), 'b is sick']]);
});

test.each([
  [{ a: 1, b: undefined }, { c: undefined, a: 1 }, true],
  [{ a: [{ b: 1, c: 2 }] }, { a: [{ c: 2, b: 1 }] }, true],
  [{ a: 1 }, { a: 1, b: 2 }, false],
  [{ a: undefined }, { a: null }, false],
  [{ a: [1] }, { a: [1, 2] }, false],
  [{ a: [] }, { a: {} }, false],
  [{}, { constructor: 'x' }, false],
])('%j and %j are stored alike: %s', (a, b, isSame) => {
  expect([isSameAsStored(a, b), isSameAsStored(b, a)]).toEqual([isSame, isSame]);
});
