// History records each decision, so a build that decides otherwise needs no patched() to go on with a run.
import { changedBuild } from '../support/builds.ts';
import { startWorker, type TestWorker, until } from '../support/index.ts';
import { application, configMap, deployment, held, type Scenario, scenario } from '../support/scenario.ts';
import { runIdOf, taskFailuresOf } from './runs.ts';

const spec = { dependsOn: { second: ['first'] } };
const version = (v: string) => configMap('a', { v });
const valueOf = async (s: Scenario) => (await s.get(version('')))?.data.v;
const unready = (v: string) => ({ first: [held(deployment('web', { image: `app:${v}` }))], second: [version(v)] });

let idle: Scenario, holding: Scenario, rollingOut: Scenario;
let plan: { id: string };
const runIds = new Map<Scenario, string>();

/** Leaves `second` waiting for `first`, so that the run's history has a wait which the changed build would not make. */
async function beginInstall(worker: TestWorker): Promise<Scenario> {
  const s = await scenario(worker);
  await s.send(unready('1'), spec);
  await s.until(
    (now) => application(now, 'first')?.applied && application(now, 'second').reason === 'DependencyNotReady',
  );
  expect(await valueOf(s)).toBeUndefined();
  return s;
}

async function expectSameRun(s: Scenario) {
  expect([await runIdOf(s), await taskFailuresOf(s)]).toEqual([runIds.get(s), []]);
}

beforeAll(async () => {
  const ignoresDependsOn = changedBuild(/name: 'dependency',\s+check\(state\) \{/, '$& return () => undefined;');
  const today = await startWorker();
  [idle, holding, rollingOut] = await Promise.all([today, today, today].map(beginInstall));
  for (const s of [idle, holding]) {
    await s.setReady(deployment('web'));
    await s.until((now) => application(now, 'second').phase === 'Available');
  }
  await holding.send(unready('2'), { ...spec, approval: 'always' });
  ({ plan } = await holding.until((now) => now.plan));
  for (const s of [idle, holding, rollingOut]) runIds.set(s, await runIdOf(s));
  await today.kill();
  await startWorker({ cluster: today.cluster, cli: ignoresDependsOn });
});

test('a run in mid-rollout goes on by the new rule', async () => {
  await until(async () => (await valueOf(rollingOut)) === '1');
  expect(application(await rollingOut.status(), 'first').phase).not.toBe('Available');
  await expectSameRun(rollingOut);
});

test('an idle run takes its next update by the new rule', async () => {
  const status = await idle.apply(unready('2'), spec, 'applied');
  expect([application(status, 'first').phase, await valueOf(idle)]).toEqual(['Applied', '2']);
  await expectSameRun(idle);
});

test('a held plan is still held, and is carried out by the new rule', async () => {
  expect([(await holding.reconcile()).plan, await valueOf(holding)]).toEqual([plan, '1']);
  await holding.client.approve(holding.id, { plan: plan.id });
  await until(async () => (await valueOf(holding)) === '2');
  expect(application(await holding.status(), 'first').phase).not.toBe('Available');
  await expectSameRun(holding);
});
