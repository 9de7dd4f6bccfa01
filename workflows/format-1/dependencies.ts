import { byName, hasTimedOut, type Installed, type Rendering, type State } from './state.ts';
import { renderProblemOf } from './render-tasks.ts';

/** Who waits for whom under `dependsOn`, at one moment. */
export class Dependencies {
  private readonly installed: Map<string, Installed>;
  private readonly renders: Map<string, Rendering>;
  private readonly upstream = new Map<string, Set<string>>();

  constructor(private readonly state: State) {
    this.installed = byName(state.installed);
    this.renders = byName(state.rollout?.hasCommitted && !state.rollout.isQuiet ? state.rollout.renders : []);
  }

  /** The applications that must become healthy before this one is applied. */
  awaitedBy({ dependsOn, hasLanded }: Installed): string[] {
    return hasLanded ? [] : dependsOn.filter((name) => !this.isHealthy(name));
  }

  isHeld(application: Installed): boolean {
    return this.awaitedBy(application).length > 0;
  }

  /** Whether it is held, however indirectly, by something that has failed. */
  isHeldByFailure(application: Installed): boolean {
    return [...this.holdersOf(application.name)].some((name) => this.hasFailed(name));
  }

  /** The applications whose objects this one's should not wait for, since they are not on their way. */
  absentFor(name: string, isBusy: (application: Installed) => boolean): string[] {
    const isLate = hasTimedOut(this.state);
    const isAbsent = (other: Installed): boolean =>
      this.isHeld(other)
        ? isLate || this.holdersOf(other.name).has(name) || this.isHeldByFailure(other)
        : (isLate || other.report?.blocker?.type === 'failed') && !(other.isUnverified && isBusy(other));
    return this.state.installed.filter((other) => other.name !== name && isAbsent(other)).map((other) => other.name);
  }

  private isHealthy(name: string): boolean {
    const { report, isUnverified } = this.installed.get(name) ?? {};
    const render = this.renders.get(name);
    const isLatest = !render || (render.generated !== undefined && render.isCommitted === true);
    return isLatest && report !== undefined && !isUnverified && !report.missing && !report.unhealthy;
  }

  private hasFailed(name: string): boolean {
    const { report } = this.installed.get(name) ?? {};
    const render = this.renders.get(name);
    return [render && renderProblemOf(this.state, render), report?.blocker, report?.unhealthy].some(
      (problem) => problem?.type === 'failed',
    );
  }

  private holdersOf(name: string): Set<string> {
    let holders = this.upstream.get(name);
    if (!holders) {
      this.upstream.set(name, (holders = new Set([name])));
      // A set's iterator also visits what is added on the way.
      for (const holder of holders) {
        const application = this.installed.get(holder);
        for (const awaited of application ? this.awaitedBy(application) : []) holders.add(awaited);
      }
      holders.delete(name);
    }
    return holders;
  }
}
