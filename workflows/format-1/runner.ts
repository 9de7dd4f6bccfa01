import { CancellationScope, isCancellation, sleep } from '@temporalio/workflow';
import { formatDuration } from '../../kfdef/duration.ts';
import type { Outcome } from '../../kfdef/problem.ts';
import { type Chore, hurry, isDue } from './chore.ts';
import { plainText } from '../markdown.ts';
import { runStep, type Scope, type StepName, type ValueOf } from './steps.ts';

/** A step that may run, now or when its chore is due. */
export interface Task<Name extends StepName = StepName> {
  step: Name;
  /** Two tasks of one lane never run at once. */
  lane: string;
  summary: string;
  /** Why it has to run again, if that is not its chore's problem. */
  cause?: string;
  chore: Chore;
  /** Called as it starts. */
  begin(): [Scope, unknown];
  end(outcome: Outcome<ValueOf<Name>>): void;
  /** It is cancelled once this is false. */
  isWanted(): boolean;
}

/** Checks a task against its step, so that tasks of different steps can share a list. */
export function task<Name extends StepName>(definition: Task<Name>): Task {
  return definition as unknown as Task;
}

/** A time at which there will be something to do. */
export interface Alarm {
  at: number;
  summary: string;
}

/** Keeps one KfDef from filling a worker's slots. */
const mostOfOneStep = 32;
/** Temporal terminates a workflow that schedules over 4 MiB at once. */
const mostInputChars = 1_000_000;

/** Starts and cancels steps, and holds the one timer. It is all of a workflow that is not plain state. */
export class Runner {
  /** Something has happened since the last decision. */
  hasNews = false;
  private readonly running = new Map<
    string,
    { task: Task; scope: CancellationScope; chars: number; isCancelled: boolean }
  >();
  private timer?: { at: number; scope: CancellationScope };
  private defect?: { error: unknown };

  get isIdle(): boolean {
    return this.running.size === 0;
  }

  /** Whether a chore is being done, or is about to be. */
  isBusy(chore: Chore): boolean {
    return isDue(chore) || [...this.running.values()].some(({ task: { chore: other } }) => other === chore);
  }

  isRunning(...steps: StepName[]): boolean {
    return [...this.running.values()].some(({ task: { step } }) => steps.includes(step));
  }

  /** Starts what is due, and tells when the rest will be. */
  start(tasks: Task[]): Alarm[] {
    if (this.defect) throw this.defect.error;
    for (const candidate of tasks.filter(({ chore, lane }) => isDue(chore) && !this.running.has(lane))) {
      const others = [...this.running.values()];
      const isFull = others.filter((other) => other.task.step === candidate.step).length >= mostOfOneStep;
      if (!isFull && others.reduce((sum, { chars }) => sum + chars, 0) < mostInputChars) this.launch(candidate);
    }
    return tasks.flatMap(({ chore, summary, cause = chore.problem?.message }) => {
      if (chore.due === undefined || isDue(chore)) return [];
      const why = cause ? `: ${cause}` : '';
      return [
        {
          at: chore.due,
          summary: `${chore.setbacks ? 'retry' : 'again'} in ${formatDuration(chore.due - Date.now())}: ${summary}${why}`,
        },
      ];
    });
  }

  cancel(isWanted = (running: Task): boolean => running.isWanted()): void {
    for (const entry of this.running.values()) {
      if (entry.isCancelled || isWanted(entry.task)) continue;
      entry.isCancelled = true;
      entry.scope.cancel();
    }
  }

  /** Sets the timer for the earliest alarm. While steps run, one that is too early is left, as each change is history. */
  wakeFor(alarms: Alarm[]): void {
    const next = alarms.reduce<Alarm | undefined>((a, b) => (a && a.at <= b.at ? a : b), undefined);
    const at = next?.at ?? Infinity;
    if (at === (this.timer?.at ?? Infinity) || (this.timer && !this.isIdle && this.timer.at < at)) return;
    this.timer?.scope.cancel();
    this.timer = undefined;
    // These steps end soon, and the end of each is a chance to set it.
    const canWait = !this.isIdle && !this.isRunning('fetch', 'generate', 'plugin') && at > Date.now() + 60_000;
    if (!next || canWait) return;
    const timer = (this.timer = { at, scope: new CancellationScope() });
    timer.scope
      .run(() => sleep(Math.max(1, at - Date.now()), { summary: plainText(next.summary, 180) }))
      .then(
        () => {
          if (this.timer === timer) this.timer = undefined;
          this.hasNews = true;
        },
        () => undefined,
      );
  }

  private launch(started: Task): void {
    const { step, lane, summary, chore } = started;
    delete chore.due;
    const [scope, input] = started.begin();
    const entry = {
      task: started,
      scope: new CancellationScope(),
      chars: JSON.stringify([scope, input]).length,
      isCancelled: false,
    };
    this.running.set(lane, entry);
    entry.scope
      .run(() => runStep(step, summary))
      .then((outcome) => {
        this.running.delete(lane);
        if (entry.isCancelled && outcome.type !== 'done') hurry(chore);
        else started.end(outcome);
      })
      .catch((error: unknown) => {
        this.running.delete(lane);
        if (isCancellation(error)) hurry(chore);
        else this.defect = { error };
      })
      .finally(() => (this.hasNews = true));
  }
}
