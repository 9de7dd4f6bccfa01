import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { killWithUs } from '../../sandbox/process.ts';
import { atEndOfFile } from './cleanup.ts';
import { projectRoot, tempDir } from './files.ts';
import { sharedTemporal } from './servers.ts';

export interface CommandOptions {
  input?: string | Uint8Array;
  /** Added to this process's environment. `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  cwd?: string;
  /** For {@link kfkeep}: the CLI of another build. */
  cli?: string;
}

export interface Result {
  code: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
}

/** Await it for the result, or look at it while it runs. */
export type Command = Promise<Result> & {
  pid: number;
  stdout(): string;
  stderr(): string;
  hasEnded(): boolean;
  kill(signal?: NodeJS.Signals): Promise<Result>;
};

export const cliPath = join(projectRoot, 'dist/cli/main.js');

/** Runs a program. A failure is a result, not an exception. */
export function run(program: string, args: string[], { input, env, cwd }: CommandOptions = {}): Command {
  const child = spawn(program, args, { env: { ...process.env, ...env }, cwd, detached: true });
  if (child.pid) child.on('exit', killWithUs(child.pid));
  let [stdout, stderr, ended] = ['', '', false];
  child.stdout.setEncoding('utf8').on('data', (chunk) => (stdout += chunk));
  child.stderr.setEncoding('utf8').on('data', (chunk) => (stderr += chunk));
  // A program may end without reading its input.
  child.stdin.on('error', () => {}).end(input);
  const result = new Promise<Result>((resolve, reject) => {
    child.on('error', reject).on('close', (code, signal) => {
      ended = true;
      resolve({ code, signal, stdout, stderr });
    });
  });
  const kill = (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal);
    return result.then();
  };
  atEndOfFile(() => ended || kill('SIGKILL'));
  return Object.assign(result, {
    pid: child.pid!,
    stdout: () => stdout,
    stderr: () => stderr,
    hasEnded: () => ended,
    kill,
  });
}

let cacheHome: string | undefined;

/** Runs the built CLI. It reaches a Temporal only if `env` names one. */
export function kfkeep(args: string[], options: CommandOptions = {}): Command {
  const env = { XDG_CACHE_HOME: (cacheHome ??= tempDir('cache')), ...options.env };
  return run(process.execPath, [options.cli ?? cliPath, ...args], { ...options, env });
}

/** Runs Temporal's own CLI, against the shared server unless `env` names another. */
export async function temporal(args: string[], options: CommandOptions = {}): Promise<Result> {
  const address = options.env?.TEMPORAL_ADDRESS ?? (await sharedTemporal()).address;
  return run('temporal', args, { ...options, env: { ...options.env, TEMPORAL_ADDRESS: address } });
}
