import { hurry, putOff, succeed } from './chore.ts';
import { mayCollect } from './commit-tasks.ts';
import { Dependencies } from './dependencies.ts';
import { takeProblem } from './recovery.ts';
import { type Runner, type Task, task } from './runner.ts';
import { type Installed, isActive, notify, scopeOf, type State } from './state.ts';
import { suspect } from './suspects.ts';
import type { Report, Survey } from './steps.ts';

/** A watch tells of a change in health at once, so asking is only a fallback, and starts later than a retry does. */
const firstHealthCheckMs = 2000;

/** Apply each application that nothing holds back, survey the lot, and prune. */
export function keepTasks(state: State, runner: Runner, epoch: string): Task[] {
  const dependencies = new Dependencies(state);
  const free = state.installed.filter((application) => application.bundle && !dependencies.isHeld(application));
  const isWanted = (): boolean => state.epoch === epoch && isActive(state);
  const { rollout, prune, policy } = state;
  // While first writes are under way, asking after health that nothing waits for would only slow them down.
  const isWriting = free.some(
    (application) => !application.report && !application.problem && runner.isBusy(application),
  );
  const awaited = new Set(state.installed.flatMap(({ dependsOn }) => dependsOn));
  const canWait = ({ name, report, isUnverified }: Installed): boolean =>
    isWriting && report?.unhealthy !== undefined && !report.missing && !isUnverified && !awaited.has(name);
  // An update on its way may want again what is about to be pruned.
  const isSettled =
    (rollout?.hasCommitted || rollout?.plan || rollout?.isQuiet) &&
    free.every(({ isUnverified, problem }) => !isUnverified || problem);
  return [
    ...free
      .filter((application) => application.due !== undefined && !canWait(application))
      .map((application) => applyTask(state, runner, epoch, dependencies, application, isWanted)),
    surveyTask(state, runner, epoch, free, isWanted),
    ...(prune.unwanted > 0 && policy?.prune && isSettled ? [pruneTask(state, epoch, isWanted)] : []),
  ];
}

function applyTask(
  state: State,
  runner: Runner,
  epoch: string,
  dependencies: Dependencies,
  application: Installed,
  isWanted: () => boolean,
): Task {
  const { name, report } = application;
  const { attempt } = state;
  const isOnlyChecking = report?.unhealthy && !report.missing;
  return task({
    step: 'apply',
    lane: `apply ${name}`,
    summary: `${isOnlyChecking ? 'check' : 'apply'} ${name}`,
    cause: (application.problem ?? report?.blocker ?? report?.unhealthy)?.message,
    chore: application,
    isWanted,
    begin: () => {
      application.laterSuspects = [];
      const absent = dependencies.absentFor(name, (other) => runner.isBusy(other));
      const input = {
        epoch,
        application: name,
        suspects: application.suspects ?? [],
        absent,
        attempt: `${state.stamp.startedAt} ${attempt}`,
      };
      return [scopeOf(state, 'committed'), input];
    },
    end: (outcome) => {
      const { laterSuspects } = application;
      delete application.laterSuspects;
      if (outcome.type !== 'done') return takeProblem(state, application, outcome, epoch);
      takeEvents(state, outcome.value);
      if (state.epoch !== epoch) return hurry(application);
      application.suspects = laterSuspects?.length ? laterSuspects : undefined;
      takeReport(state, application, outcome.value);
    },
  });
}

function takeEvents(state: State, { repaired, adopted, lateWebhook }: Report): void {
  if (repaired) state.lastRepair = { ...repaired, time: new Date().toISOString() };
  if (lateWebhook) notify(state, lateWebhook);
  if (adopted) {
    const { count = 0, items = [] } = state.adopted ?? {};
    state.adopted = { count: count + adopted.count, items: [...items, ...adopted.items].slice(0, 20) };
  }
}

function takeReport(
  state: State,
  application: Installed,
  { missing, blocker, unhealthy, held, drifted, waitsFor, unsettled, retryAfterMs }: Report,
): void {
  const before = application.report;
  const report: Report = { missing, blocker, unhealthy, held, drifted, waitsFor };
  const hasProgressed = (missing ?? 0) < (before ? (before.missing ?? 0) : Infinity);
  const hasRecovered = !unhealthy && (hasProgressed || before?.unhealthy !== undefined);
  Object.assign(application, { report, problem: undefined, isUnverified: undefined });
  application.hasLanded ||= !missing;
  if (!before) state.lastPassAt = Date.now();
  if (unsettled) suspect(application, unsettled);
  if (hasProgressed || retryAfterMs === undefined) succeed(application);
  if (retryAfterMs !== undefined) putOff(application, retryAfterMs, missing ? undefined : firstHealthCheckMs);
  else if (application.due !== 0) delete application.due;

  for (const other of hasProgressed || hasRecovered ? state.installed : []) {
    const waitsForThis = hasProgressed && other.report?.waitsFor?.includes(application.name);
    const mayBeItsWebhook = hasRecovered && other.report?.blocker?.reason === 'WebhookNotReady';
    if (other !== application && (waitsForThis || mayBeItsWebhook)) hurry(other);
  }
  if (JSON.stringify(before) !== JSON.stringify(report)) hurry(state.prune);
}

function surveyTask(state: State, runner: Runner, epoch: string, free: Installed[], isWanted: () => boolean): Task {
  let surveyed = new Map<Installed, Report | undefined>();
  return task({
    step: 'survey',
    lane: 'survey',
    summary: 'compare the cluster with what is wanted',
    chore: state.survey,
    isWanted,
    begin: () => {
      const busy = free.filter((application) => runner.isBusy(application));
      // Those with a step of their own under way get a thorough one after it.
      for (const application of busy.filter(({ report }) => report)) {
        suspect(application, 'all');
        hurry(application);
      }
      surveyed = new Map(
        free
          .filter((application) => !busy.includes(application))
          .map((application) => [application, application.report]),
      );
      const except = state.installed.filter((application) => !surveyed.has(application)).map(({ name }) => name);
      return [scopeOf(state, 'committed'), { epoch, except, collect: mayCollect(state, runner) }];
    },
    end: (outcome) => {
      if (outcome.type !== 'done') return takeProblem(state, state.survey, outcome, epoch);
      if (state.epoch !== epoch) return hurry(state.survey);
      takeSurvey(state, runner, surveyed, outcome.value);
    },
  });
}

function takeSurvey(state: State, runner: Runner, surveyed: Map<Installed, Report | undefined>, survey: Survey): void {
  const reports = new Map(survey.reports);
  for (const [application, before] of surveyed) {
    const report = reports.get(application.name) ?? {};
    // If it has been applied meanwhile, there is no telling which of the two reports is the newer.
    const isOvertaken = application.report !== before || runner.isBusy(application);
    if (!report.needsWrite && !isOvertaken) takeReport(state, application, report);
    else if (report.unsettled) {
      suspect(application, report.unsettled);
      hurry(application);
      application.isUnverified = true;
    }
  }
  succeed(state.survey);
  state.lastPassAt = Date.now();
  state.prune.unwanted = survey.unwanted;
  hurry(state.prune);
}

function pruneTask(state: State, epoch: string, isWanted: () => boolean): Task {
  const { prune } = state;
  return task({
    step: 'prune',
    lane: 'prune',
    summary: `prune ${prune.unwanted} objects`,
    chore: prune,
    isWanted,
    begin: () => [scopeOf(state, 'committed'), { epoch }],
    end: (outcome) => {
      if (state.prune !== prune) return;
      if (outcome.type !== 'done') return takeProblem(state, prune, outcome, epoch);
      const { unwanted, awaiting, problem, kept } = outcome.value;
      if (unwanted < prune.unwanted) succeed(prune);
      Object.assign(prune, { unwanted, problem });
      Object.assign(state, { awaitingPrune: awaiting, kept });
      if (problem) takeProblem(state, prune, problem, epoch);
      else if (unwanted > awaiting.count) putOff(prune);
    },
  });
}
