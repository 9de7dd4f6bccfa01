import { setImmediate } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { BuildQueue } from '../../../engine/render/build-queue.ts';
import { tempDir, writeRepo } from '../../support/files.ts';
import { configMap, kfDefFor, newRenderer } from '../../support/render.ts';

test('an edit renders again only the applications that read the file, on a restarted worker too', async () => {
  const repo = writeRepo({
    'a/kustomization.yaml': { resources: ['../shared.yaml'] },
    'b/kustomization.yaml': { resources: ['b.yaml'] },
    'b/b.yaml': configMap('b'),
    'shared.yaml': configMap('shared'),
  });
  const kfDef = kfDefFor(
    repo,
    ['a', 'b'].map((name) => ({ name, path: name })),
  );
  const cacheDir = tempDir('cache');
  const { renderAll, lookups } = newRenderer({ cacheDir });
  const first = await renderAll(kfDef);
  expect(lookups.splice(0)).toEqual([false, false]);
  expect((await renderAll(kfDef)).a!.objects).toEqual(first.a!.objects);
  expect(lookups.splice(0)).toEqual([true, true]);

  writeRepo({ 'shared.yaml': configMap('shared', { edited: 'yes' }), 'b/unread.yaml': configMap('unread') }, repo);
  const edited = await renderAll(kfDef);
  expect(lookups.filter((hit) => !hit)).toHaveLength(1);
  expect(edited.a!.objects[0]!.data).toEqual({ edited: 'yes' });
  expect(edited.a!.key).not.toBe(first.a!.key);
  expect(edited.b!.key).toBe(first.b!.key);

  const restarted = newRenderer({ cacheDir });
  expect((await restarted.renderAll(kfDef)).a!.key).toBe(edited.a!.key);
  expect(restarted.lookups).toEqual([true, true]);
});

describe('the build queue', () => {
  beforeEach(() => void jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick'] }));
  afterEach(() => void jest.useRealTimers());

  function queueOf(cores: number) {
    const queue = new BuildQueue(cores, 1000);
    const started: string[] = [];
    const ends = new Map<string, () => void>();
    const add = (name: string, weight = 1, owner = 'one', signal?: AbortSignal) =>
      queue.run({ owner, weight }, () => new Promise<void>((end) => ends.set(name, end) && started.push(name)), signal);
    const end = async (name: string) => {
      await setImmediate();
      ends.get(name)!();
      await setImmediate();
    };
    const pass = async (ms: number) => {
      await setImmediate();
      jest.advanceTimersByTime(ms);
      await setImmediate();
    };
    return { add, end, pass, started };
  }

  test('starts the heaviest first, unless a lighter one has waited long', async () => {
    const { add, end, pass, started } = queueOf(1);
    void Promise.all([add('first'), add('light'), add('heavy', 9)]);
    await pass(600);
    await end('first');
    await pass(600);
    void add('heavier', 99);
    await end('heavy');
    expect(started).toEqual(['first', 'heavy', 'light']);
  });

  test("one owner's slow builds leave room for another's", async () => {
    const { add, pass, started } = queueOf(1);
    void Promise.all([add('slow'), add('slower'), add('slowest')]);
    for (let turn = 0; turn < 4; turn++) await pass(1000);
    void add('other', 1, 'two');
    await pass(0);
    expect(started).toEqual(['slow', 'slower', 'other']);
  });

  test('a cancelled job gives up its place', async () => {
    const { add, end, started } = queueOf(1);
    const controller = new AbortController();
    void add('first');
    const cancelled = add('cancelled', 9, 'one', controller.signal);
    void add('next');
    controller.abort(new Error('cancelled'));
    await expect(cancelled).rejects.toThrow('cancelled');
    await end('first');
    expect(started).toEqual(['first', 'next']);
  });
});
