import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { Client, Connection } from '@temporalio/client';
import { NativeConnection, Runtime, type WorkerOptions } from '@temporalio/worker';
import type { Logger } from 'pino';
import { stepSlots } from '../activities/fair-share.ts';
import { grpcErrorOf, isAccessRefused } from '../client/calls.ts';
import type { TemporalSettings } from '../client/connection.ts';
import { taskQueueOf } from '../kfdef/identity.ts';
import { type Keeper, type KeeperSettings, startKeeper } from './keeper.ts';
import { temporalLogger } from './log.ts';
import type { ListenAddress, Subject } from './monitoring/monitor.ts';
import { PausableWorker } from './pausable-worker.ts';

export interface WorkerSettings extends KeeperSettings {
  temporal: TemporalSettings;
  /** Where to serve probes and metrics. */
  listen?: ListenAddress;
}

const tuning = {
  // How long a killed worker's workflows lie idle. Any shorter, and a busy worker loses its own, and must replay them.
  stickyQueueScheduleToStartTimeout: '2500ms',
  maxHeartbeatThrottleInterval: '500ms',
  maxConcurrentActivityTaskExecutions: stepSlots,
  // Few, so that a task is not kept waiting inside the worker until it times out.
  maxConcurrentWorkflowTaskExecutions: 16,
  // All polls but one are for the workflows in memory, so that a backlog of new ones waits in Temporal.
  maxConcurrentWorkflowTaskPolls: 12,
  nonStickyToStickyPollRatio: 0.05,
  maxCachedWorkflows: 300,
  shutdownGraceTime: '10s',
  shutdownForceTime: '25s',
} satisfies Partial<WorkerOptions>;

/** Serves one cluster until the signal, then lets the steps under way end. */
export async function runWorker(settings: WorkerSettings, log: Logger, signal: AbortSignal): Promise<void> {
  const { cluster, temporal } = settings;
  // On a machine with much memory V8 would let the heap grow to four times what is live.
  setFlagsFromString('--heap-growing-percent=50');
  const monitor = settings.listen && new (await import('./monitoring/monitor.ts')).Monitor(log);
  Runtime.install({
    logger: temporalLogger(log),
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} },
      ...(monitor && { metrics: { buffer: monitor.sdkMetrics.buffer } }),
    },
  });
  const toClose: (() => unknown)[] = [() => monitor?.close()];
  try {
    const listen = settings.listen && (await monitor?.listen(settings.listen));
    const connection = await connectTo(temporal);
    toClose.push(() => connection.close());
    const native = await NativeConnection.connect(temporal.connection);
    toClose.push(() => native.close());
    const client = new Client({ connection, namespace: temporal.namespace });
    const keeper = await startKeeper(settings, client, log, monitor?.metrics);
    toClose.push(() => keeper.stop());
    const worker = await PausableWorker.create({
      ...tuning,
      connection: native,
      namespace: temporal.namespace,
      taskQueue: taskQueueOf(cluster),
      workflowBundle: { codePath: fileURLToPath(new URL('../workflow-bundle.js', import.meta.url)) },
      activities: keeper.activities,
    });
    await worker.runUntil(async () => {
      if (monitor) monitor.subject = subjectOf(keeper, client);
      log.info({ cluster, server: keeper.server, temporal: temporal.connection.address, listen }, 'worker ready');
      if (!signal.aborted) await once(signal, 'abort');
      if (monitor) monitor.subject = undefined;
      log.info('worker stopping');
    });
  } finally {
    for (const close of toClose.reverse()) await Promise.allSettled([close()]);
  }
}

async function connectTo({ connection: options, defaulted }: TemporalSettings): Promise<Connection> {
  try {
    return await Connection.connect({ ...options, connectTimeout: '4s' });
  } catch (cause) {
    const remedy = defaulted
      ? 'set TEMPORAL_ADDRESS, or start one with "kfkeep up"'
      : `check TEMPORAL_ADDRESS${options.tls || options.apiKey ? ' and the TEMPORAL_TLS_* variables' : ', and whether it needs TEMPORAL_TLS'}`;
    const message = isAccessRefused(cause)
      ? `Temporal at ${options.address} refused access (${grpcErrorOf(cause)?.details}): check TEMPORAL_API_KEY`
      : `cannot reach Temporal at ${options.address}: ${remedy}`;
    throw new Error(message, { cause });
  }
}

function subjectOf({ services, roster, bridge }: Keeper, client: Client): Subject {
  return {
    checks: {
      Temporal: () => client.withDeadline(Date.now() + 2500, () => client.workflowService.getSystemInfo({})),
      'the API server': () => services.cluster.uid(),
      ...(bridge && { 'the KfDef resources': () => bridge.check() }),
    },
    statuses: () => roster.read(),
  };
}
