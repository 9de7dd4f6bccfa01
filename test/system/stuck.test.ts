import { taskQueueOf, workflowTaskTimeoutMs, workflowType } from '../../kfdef/identity.ts';
import { changedBuild } from '../support/builds.ts';
import { startWorker, type TestWorker, uniqueName, until } from '../support/index.ts';
import { condition, configMap, isTrue, type Scenario, scenario } from '../support/scenario.ts';

/** A build that begins every run with a timer, which the histories of today's build lack. */
const incompatible = changedBuild(/async function kfDefWorkflow\(.*\) \{/, '$& setTimeout(() => {}, 1);');

let worker: TestWorker;
let installed: Scenario, suspended: Scenario;
let idle: Scenario, newer: Scenario, healthy: Scenario;

const remedy = 'Deploy a worker that can run it, or terminate the workflow and run `kfkeep restore`';
const cli = (s: Scenario, ...args: string[]) => worker.kfkeep([...args, s.id.name, '-n', s.namespace]);
const version = (v: string) => configMap('a', { v });

async function stuckStatus(s: Scenario) {
  const status = await until(() => s.client.status(s.id).then((it) => it.lastKnown === 'WorkflowStuck' && it));
  expect([isTrue(status, 'Available'), isTrue(status, 'Degraded')]).toEqual([false, true]);
  expect(condition(status, 'Degraded')).toMatchObject({ reason: 'WorkflowStuck' });
  return status;
}

async function stuckMetrics() {
  const { listen } = worker.logs().find(({ msg }) => msg === 'worker ready');
  const text = await (await fetch(`http://${listen}/metrics`, { headers: { connection: 'close' } })).text();
  return [installed, suspended, newer, healthy].map(
    (s) => text.match(new RegExp(`^kfkeep_kfdef_stuck\\{kfdef="${s.workflowId}"\\} (.)`, 'm'))?.[1],
  );
}

beforeAll(async () => {
  const first = await startWorker();
  [installed, suspended, idle, newer, healthy] = await Promise.all([1, 2, 3, 4, 5].map(() => scenario(first)));
  await Promise.all([installed, suspended].map((s) => s.apply({ app: [version('1')] })));
  await suspended.wait(await suspended.client.suspend(suspended.id));
  // This KfDef has no record, so a starting worker does not signal it.
  await idle.temporal.workflow.start(workflowType, {
    workflowId: idle.workflowId,
    taskQueue: taskQueueOf(first.cluster),
  });
  await expect(idle.wait(await idle.client.suspend(idle.id))).rejects.toThrow('refused');
  await first.stop();

  worker = await startWorker({ cluster: first.cluster, cli: incompatible, args: ['--listen', '127.0.0.1:0'] });
  await newer.temporal.workflow.start(workflowType, {
    workflowId: newer.workflowId,
    taskQueue: taskQueueOf(worker.cluster),
    workflowTaskTimeout: workflowTaskTimeoutMs,
    args: [{ format: 99 }],
  });
  await healthy.apply({ app: [version('1')] });
});

test('status gives the failure of a workflow task, and the remedy', async () => {
  expect(condition(await stuckStatus(newer), 'Degraded').message).toContain('format 99');
  await installed.client.reconcile(installed.id);
  expect(await stuckStatus(installed)).toMatchObject({ revision: 1, applications: [{ name: 'app' }] });
  const { stdout } = await cli(installed, 'status');
  expect(stdout.replace(/\s+/g, ' ')).toMatch(/is Degraded .*WorkflowStuck: .*Nondeterminism.*kfkeep restore/);
});

test('status gives the failure of a query to a run that has no task', async () => {
  expect(condition(await stuckStatus(idle), 'Degraded').message).toContain('Nondeterminism');
  const { events } = await idle.temporal.workflow.getHandle(idle.workflowId).fetchHistory();
  expect(events!.filter((event) => event.workflowTaskFailedEventAttributes)).toEqual([]);
});

test('commands that need the workflow say that it is stuck, and not that no worker runs', async () => {
  await suspended.client.reconcile(suspended.id);
  const input = JSON.stringify(installed.kfDef({ app: [version('2')] }));
  const results = await Promise.all([
    worker.kfkeep(['apply', '-f', '-', '--timeout', '10s'], { input }),
    worker.kfkeep(['diff', '-f', '-'], { input }),
    cli(installed, 'history'),
  ]);
  for (const { code, stderr } of results) {
    expect(stderr).toContain(remedy);
    expect(stderr).not.toContain('no worker');
    expect(code).not.toBe(0);
  }
});

test('a task that only times out is stuck once Temporal flags it, and until then lacks a worker', async () => {
  const s = await scenario({ ...worker, cluster: uniqueName('cluster') });
  const name = taskQueueOf(s.id.cluster);
  await s.temporal.workflow.start(workflowType, {
    workflowId: s.workflowId,
    taskQueue: name,
    workflowTaskTimeout: '1s',
  });
  const takeTask = () =>
    s.temporal.withDeadline(Date.now() + 60_000, () =>
      s.temporal.workflowService.pollWorkflowTaskQueue({ namespace: 'default', taskQueue: { name } }),
    );
  await takeTask();
  expect(await s.client.status(s.id)).toMatchObject({ lastKnown: 'NoWorker' });
  for (let attempt = 2; attempt <= 6; attempt++) await takeTask();
  expect(condition(await stuckStatus(s), 'Degraded').message).toContain('keeps timing out');
});

test('list and a metric show it', async () => {
  await until(async () => expect(await stuckMetrics()).toEqual(['1', '1', '1', '0']) ?? true, { timeoutMs: 90_000 });
  const { stdout } = await worker.kfkeep(['list', '--cluster', worker.cluster]);
  for (const s of [installed, suspended, newer]) {
    expect(stdout).toMatch(new RegExp(`${s.namespace} .* Degraded .* the workflow cannot go on`));
  }
  expect(stdout).toMatch(new RegExp(`${healthy.namespace} .* Available`));
});

test('with a worker that can run it, the workflow goes on with what it was sent', async () => {
  await worker.kill();
  worker = await startWorker({ cluster: worker.cluster });
  await until(async () => (await installed.get(version(''))).data.v === '2');
  await until(async () => {
    const [listed] = await installed.client.list({ namespace: installed.namespace });
    return isTrue(listed, 'Available') && !listed.lastKnown;
  });
});
