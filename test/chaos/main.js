// Reads the options of `npm run chaos`, and hands over to Jest, which compiles the harness and stops what it starts.
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError } from 'commander';

const atLeast = (least) => (text) => {
  if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`Write a whole number from ${least} to 999999999.`);
};

const { longLife, ...options } = new Command('npm run chaos --')
  .description('Play random updates, deletes and edits under faults, and check that the cluster converges.')
  .option('--rounds <count>', 'how many rounds to play', atLeast(1), 200)
  .option('--seed <number>', "the first round's seed; each further round takes the next (default: random)", atLeast(0))
  .option('--overlap <count>', 'how many rounds run at once', atLeast(1), 10)
  .option('--long-life', 'run the long-life tests at full size instead')
  .parse()
  .opts();

const files = longLife ? ['test/system/long-life'] : ['--testMatch', '**/test/chaos/rounds.run.ts'];
const env = longLife
  ? { LONG_TESTS: '1', LONG_LIFE: 'full' }
  : { CHAOS_OPTIONS: JSON.stringify({ seed: randomInt(1e6), ...options }) };
const { status } = spawnSync('npm', ['test', '--silent', '--', '--runInBand', ...files], {
  stdio: 'inherit',
  env: { ...process.env, ...env },
});
process.exitCode = status ?? 1;
