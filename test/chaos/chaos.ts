import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { privateKubernetes, privateTemporal, projectRoot, tempDir } from '../support/index.ts';
import { Faults } from './faults.ts';
import { Ledger } from './ledger.ts';
import { planRound } from './plan.ts';
import { type Rig, startRig } from './rig.ts';
import { Round } from './round.ts';
import { canMountSmallDisk } from './workers.ts';

export interface ChaosOptions {
  /** That of the first round. Each further round takes the next number. */
  seed: number;
  rounds: number;
  /** How many rounds run at once. They share the servers and the two workers, and so feel each other's faults. */
  overlap: number;
  patienceMs?: number;
  report?: (line: string) => void;
}

export async function runChaos({ seed, rounds, overlap, patienceMs = 120_000, report = () => {} }: ChaosOptions) {
  const [kubernetes, temporal, smallDisks] = await Promise.all([
    privateKubernetes({ audit: false }),
    losableTemporal(),
    canMountSmallDisk(),
  ]);
  if (!smallDisks) report('The full disk is left out: "unshare" cannot mount a tmpfs here.');
  const env = { KFKEEP_LOG_LEVEL: 'debug', KFKEEP_PLUGIN: join(projectRoot, 'test/chaos/plugin.js') };
  const rig = await startRig(kubernetes, temporal, { smallDisks, env });
  const ledger = new Ledger(rig.proxy);
  const faults = new Faults(rig, { kubernetes, temporal }, ledger);
  const failures: string[] = [];

  for (let done = 0; done < rounds;) {
    const seeds = Array.from({ length: Math.min(overlap, rounds - done) }, (_, index) => seed + done + index);
    const wave = new Set(seeds.map((each) => new Round(planRound(each), rig, ledger, patienceMs)));
    const times: string[] = [];
    const phase = async (name: string, work: (round: Round) => Promise<void>) => {
      const started = Date.now();
      const play = (round: Round) =>
        work(round).catch(async (error: Error) => {
          wave.delete(round);
          const again = `npm run chaos -- --seed ${round.plan.seed} --rounds 1`;
          failures.push(`Seed ${round.plan.seed} failed to ${name} (${again}):\n${error.message}`);
          report(`${failures.at(-1)}\n${storyOf(round, rig)}\n${await round.lastEvents()}`);
          return round.abandon();
        });
      await Promise.all([...wave].map(play));
      await faults.calm();
      times.push(`${name} ${Math.round((Date.now() - started) / 1000)} s`);
    };
    await phase('install', (round) => round.install());
    await phase('play', (round) => round.storm(faults, wave));
    await phase('converge', (round) => round.converge());
    await phase('delete', (round) => round.deleteAll());
    done += seeds.length;
    report(`Seeds ${seeds[0]} to ${seeds.at(-1)}: ${wave.size} of ${seeds.length} passed (${times.join(', ')})`);
  }

  const defects = rig.workers.log().filter((line) => /InternalError|Nondeterminism|TMPRL1100/i.test(line));
  failures.push(...rig.workers.crashes.map((output) => `A worker ended by itself:\n${output}`));
  failures.push(...defects.slice(0, 10).map((line) => `A worker met an error that it did not expect:\n${line}`));
  return { failures, struck: Object.fromEntries([...faults.struck].toSorted(([a], [b]) => a.localeCompare(b))) };
}

async function losableTemporal() {
  const dir = tempDir('temporal');
  const temporal = await privateTemporal({ dir });
  async function restartEmpty() {
    await temporal.stop();
    for (const name of readdirSync(dir)) if (name.startsWith('temporal.db')) rmSync(join(dir, name));
    await temporal.start();
  }
  return { ...temporal, restartEmpty };
}

/** What the round did, and what the workers logged of it, less the passes that found nothing. */
function storyOf({ events, namespace }: Round, { workers }: Rig): string {
  const logged = workers.log().flatMap((line) => {
    if (!line.startsWith('{') || !line.includes(namespace)) return [];
    const { time, pid, kfDef = '', step, application = '', seconds, reason = '', msg } = JSON.parse(line);
    if (step === 'survey' && !reason) return [];
    const what = [kfDef.split('/').at(-1), step, application, `(${seconds} s)`, reason, msg].filter(Boolean).join(' ');
    return [`${new Date(time).toISOString()}   worker ${pid ?? ''}: ${what}`];
  });
  return [...events, ...logged.slice(0, 300)]
    .toSorted()
    .map((line) => `  ${line.slice(11, 400)}`)
    .join('\n');
}
