import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import type { StepEvent } from '../activities/step.ts';
import type { Report, ValueOf } from '../kfdef/steps.ts';

/** What a step found of each application that it looked at and that has something to say. */
export function reportsIn({ step, application = '', outcome }: StepEvent): [application: string, report: Report][] {
  if (outcome.type !== 'done') return [];
  if (step === 'survey') return (outcome.value as ValueOf<'survey'>).reports;
  return step === 'apply' ? [[application, outcome.value as ValueOf<'apply'>]] : [];
}

/** Logs each step, each repair, and what an application waits for whenever that changes. */
export class StepLog {
  private readonly said = new LRUCache<string, string>({ max: 10_000, ttl: 600_000 });

  constructor(private readonly log: Logger) {}

  write(event: StepEvent): void {
    const { step, kfDef, application, seconds, outcome, error } = event;
    const fields = { kfDef, application, step, seconds: Number(seconds.toFixed(3)) };
    if (outcome.type === 'done') this.log.debug(fields, 'step done');
    else {
      const level = outcome.type === 'failed' || error ? 'warn' : 'info';
      this.log[level](
        { ...fields, reason: outcome.reason, stack: (error as Error | undefined)?.stack },
        outcome.message,
      );
    }
    for (const [name, report] of reportsIn(event)) this.writeReport({ kfDef, application: name }, report);
  }

  private writeReport(about: { kfDef: string; application: string }, report: Report): void {
    const { repaired, repairs, blocker, unhealthy } = report;
    if (repaired) this.log.info({ ...about, object: repaired.object, drift: repaired.message, repairs }, 'repaired');
    const key = `${about.kfDef}/${about.application}`;
    const problem = blocker ?? unhealthy;
    if (!problem) return void this.said.delete(key);
    if (this.said.get(key) === problem.message) return;
    this.said.set(key, problem.message);
    this.log[problem.type === 'failed' ? 'warn' : 'info']({ ...about, reason: problem.reason }, problem.message);
  }
}
