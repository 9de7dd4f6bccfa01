import { kfkeep, type CommandOptions } from './commands.ts';
import { tempDir, testRoot, uniqueName } from './files.ts';
import { sharedKubernetes, sharedTemporal, type TestKubernetes, type TestTemporal } from './servers.ts';
import { until } from './until.ts';

export interface WorkerOptions {
  /** @default a new name */
  cluster?: string;
  /** @default the shared one */
  kubernetes?: TestKubernetes;
  /** @default the shared one */
  temporal?: TestTemporal;
  /** @default every temporary directory, and the corpus */
  allowLocal?: string[];
  /** The CLI of another build, for the worker and for its `kfkeep`. */
  cli?: string;
  args?: string[];
  env?: CommandOptions['env'];
}

export type TestWorker = Awaited<ReturnType<typeof startWorker>>;

/** Starts the built `kfkeep worker` with an empty cache, and waits until it is ready. */
export async function startWorker(options: WorkerOptions = {}) {
  const { cluster = uniqueName('cluster'), allowLocal = [testRoot, process.env.KFKEEP_CORPUS] } = options;
  const [kubernetes, temporal] = await Promise.all([
    options.kubernetes ?? sharedKubernetes(),
    options.temporal ?? sharedTemporal(),
  ]);
  const { kubeconfig, user } = await kubernetes.administrator(uniqueName('worker'));
  const cacheDir = tempDir('cache');
  const clientEnv = { TEMPORAL_ADDRESS: temporal.address, KFKEEP_CLUSTER: cluster };
  const allowed = allowLocal.flatMap((dir) => (dir ? ['--allow-local', dir] : []));
  const command = kfkeep(['worker', ...allowed, ...(options.args ?? [])], {
    cli: options.cli,
    env: { ...clientEnv, KUBECONFIG: kubeconfig, KFKEEP_CACHE_DIR: cacheDir, ...options.env },
  });
  const isReady = () => command.stderr().includes('"msg":"worker ready"');
  await until(() => isReady() || command.hasEnded(), { what: 'the worker to be ready' }).catch(() => {});
  if (!isReady()) throw new Error(`The worker did not start:\n${(await command.kill('SIGKILL')).stderr}`);

  return {
    cluster,
    kubernetes,
    temporal,
    cacheDir,
    /** This worker's name in the audit log, unless `env` gave it another KUBECONFIG. */
    user,
    /** Points the CLI at this worker's Temporal and cluster. */
    env: clientEnv,
    pid: command.pid,
    /** Its stderr so far. */
    output: () => command.stderr(),
    /** Its JSON log lines so far. */
    logs: (): any[] =>
      command
        .stderr()
        .split('\n')
        .slice(0, -1)
        .filter((line) => line.startsWith('{'))
        .map((line) => JSON.parse(line)),
    /** Runs the CLI against this worker's Temporal and cluster. */
    kfkeep: (args: string[], more: CommandOptions = {}) =>
      kfkeep(args, { cli: options.cli, ...more, env: { ...clientEnv, ...more.env } }),
    /** Sends a signal, and resolves once the worker has ended. */
    kill: (signal: NodeJS.Signals = 'SIGKILL') => command.kill(signal),
    stop: () => command.kill('SIGTERM'),
  };
}
