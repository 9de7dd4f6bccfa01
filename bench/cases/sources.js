import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import pLimit from 'p-limit';
import { Sources } from '../../dist/engine/sources/sources.js';
import { run, secondsOf } from '../measure.js';

/** Times fetching alone, in this process, on Kubeflow's manifests. */
export const sourcesSuite = {
  cases: ['sources'],
  needsCorpus: true,
  async measure({ corpus, scratch, quick }) {
    const archive = join(corpus, 'repos/manifests-26.03.tar.gz');
    const unpacked = mkdtempSync(join(scratch, 'unpacked-'));
    await run('tar', ['-xf', archive, '-C', unpacked]);
    const sources = new Sources({ cacheDir: mkdtempSync(join(scratch, 'cache-')), allowLocal: 'any' });
    const packed = { name: 'manifests', uri: archive, paths: [], owner: 'bench/sources' };
    const directory = { ...packed, uri: unpacked };
    const uses = quick ? 20 : 500;
    const limit = pLimit(10);
    let pin;
    const use = () => sources.use(packed, pin, async () => {});
    const works = {
      'archive, cold': async () => (pin = await sources.resolve(packed)),
      'archive, unchanged': () => sources.resolve(packed),
      'one use': use,
      [`${uses} uses, 10 at a time`]: () => Promise.all(Array.from({ length: uses }, () => limit(use))),
      'directory, cold': () => sources.resolve(directory),
      'directory, one file changed': () => {
        writeFileSync(join(unpacked, 'edited.yaml'), '{}');
        return sources.resolve(directory);
      },
    };
    const delay = monitorEventLoopDelay();
    delay.enable();
    const seconds = {};
    for (const [label, work] of Object.entries(works)) seconds[label] = await secondsOf(work);
    delay.disable();
    return { sources: { ...seconds, 'longest stall of the event loop': delay.max / 1e9 } };
  },
};
