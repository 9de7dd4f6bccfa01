import { parseDuration } from '../../kfdef/duration.ts';
import type { KfDefId } from '../../kfdef/identity.ts';
import type { ResourceOrigin } from '../../kfdef/messages.ts';
import type { KfDef } from '../../kfdef/schema.ts';
import type { Pin } from '../../kfdef/source.ts';
import type { Condition, PlanStatus, RequestStatus, RevisionStatus, Status } from '../../kfdef/status.ts';
import type { Chore } from './chore.ts';
import type { Generated, Hook, PluginUse, Policy, Report, Scope, Stamp, Suspects, WantedApplication } from './steps.ts';

export const stateFormat = 1;

export interface Fetching extends Chore {
  name: string;
  pin?: Pin;
}

export interface Rendering extends Chore {
  name: string;
  generated?: Omit<Generated, 'remotes' | 'kustomizeVersion'>;
  /** The creation of its Namespaces and CRDs ahead of the commit. */
  prepare: Chore;
  /** The last commit was told of this bundle. */
  isCommitted?: boolean;
}

/** The way from an update, a source's timer or a rollback to a revision in the record. */
export interface Rollout {
  sequence: number;
  cause: string;
  /** For a rollback, which has nothing to fetch or render. */
  toRevision?: number;
  /** Nobody asked for it, so status does not show it until it finds something. */
  isQuiet: boolean;
  repos: Fetching[];
  renders: Rendering[];
  remotes: Record<string, Pin>;
  /** When to stop waiting for the applications that have not rendered. */
  patientUntil?: number;
  commit: Chore;
  /** There is something that no commit has been told. */
  hasNews: boolean;
  hasCommitted?: boolean;
  plan?: PlanStatus;
  approved?: string;
}

/** An application of the current revision. The chore is its apply. */
export interface Installed extends Chore, WantedApplication {
  /** Absent until a step has looked at this bundle. */
  report?: Report;
  suspects?: Suspects;
  /** Those named since its step began, which may have changed after the step looked. */
  laterSuspects?: Suspects;
  /** The report may be out of date, and a request waits for a new one. */
  isUnverified?: boolean;
  /** All of this bundle has been in the cluster, so `dependsOn` no longer holds back its repairs. */
  hasLanded?: boolean;
}

export interface PluginState extends PluginUse, Record<Hook, Chore & { isDone?: boolean }> {
  secrets: KfDef['spec']['secrets'];
  /** The later steps that it has. Absent unless a worker has been found to serve its kind. */
  hooks?: Hook[];
  /** A step of it has been started, and may have made something even if it never answered. */
  hasBegun?: boolean;
  /** No longer in the KfDef, and yet to clean up. */
  isDropped?: boolean;
}

export interface Update {
  kfDef: KfDef;
  warnings: string[];
  resource?: ResourceOrigin;
}

export interface Deletion extends Chore {
  orphan: boolean;
  deleteData: boolean;
  /** It came with no KfDef known, and not from a resource. */
  isBlind: boolean;
  /** It was found that nothing would be stranded, so plugins may clean up. */
  isCleared?: boolean;
  left?: number;
  isDone?: boolean;
  /** An update that came meanwhile, to start clean with. */
  next?: Update;
}

/** All that a workflow knows. It is plain JSON, and is the input of the run that continues it. */
export interface State extends Pick<
  Status,
  'rollback' | 'lastRepair' | 'adopted' | 'kept' | 'awaitingPrune' | 'kustomizeVersion'
> {
  format: typeof stateFormat;
  id: KfDefId;
  stamp: Stamp;
  generation: number;
  observedGeneration: number;
  /** The last one accepted. */
  update?: Update;
  requests: RequestStatus[];
  conditions: Condition[];
  suspendedBy: { signal: boolean; spec: boolean };
  searchable: boolean;

  clusterUid?: string;
  /** Absent until the record has been opened. */
  epoch?: string;
  open: Chore;
  rollout?: Rollout;
  /** That of the committed KfDef. It lags behind an update that waits for approval. */
  policy?: Policy;
  approval?: KfDef['spec']['approval'];
  installed: Installed[];
  plugins: PluginState[];
  history: RevisionStatus[];
  survey: Chore;
  prune: Chore & { unwanted: number };
  deletion?: Deletion;
  /** Counts the occasions on which permanent failures are tried again. */
  attempt: number;
  /** Things that have happened since the last update, which a person should know. */
  notices: string[];

  lastPassAt?: number;
  nextPassAt?: number;
  nextFetchAt?: number;
  /** Since when work has been pending without a break. */
  pendingSince?: number;
  /** Since when the current revision has had its chance to become Available. */
  revisionSince?: number;
}

export function newState(id: KfDefId, stamp: Stamp): State {
  return {
    format: stateFormat,
    id,
    stamp,
    generation: 0,
    observedGeneration: 0,
    requests: [],
    conditions: [],
    suspendedBy: { signal: false, spec: false },
    searchable: false,
    open: { due: 0 },
    installed: [],
    plugins: [],
    history: [],
    survey: {},
    prune: { unwanted: 0 },
    attempt: 0,
    notices: [],
  };
}

export function policyOf({ spec }: KfDef): Policy {
  const { force, ignore, prune, pruneAfter, driftDetection, serviceAccountName } = spec;
  return { force, ignore, prune, pruneAfter, driftDetection, serviceAccountName };
}

/** For a delete that comes when no KfDef is known. */
const cautiousPolicy: Policy = {
  force: false,
  ignore: [],
  prune: false,
  pruneAfter: 'healthy',
  driftDetection: { mode: 'enabled' },
};

/** @param which the committed KfDef's policy governs what is installed, and the latest one's what is to come */
export function scopeOf({ id, clusterUid, policy, update }: State, which: 'committed' | 'latest'): Scope {
  const latest = update && policyOf(update.kfDef);
  return { id, clusterUid, policy: (which === 'committed' ? (policy ?? latest) : latest) ?? cautiousPolicy };
}

export function nextStamp(state: State): Stamp {
  return (state.stamp = { ...state.stamp, sequence: state.stamp.sequence + 1 });
}

export function isSuspended({ suspendedBy }: State): boolean {
  return suspendedBy.signal || suspendedBy.spec;
}

/** Whether steps other than a teardown may run. */
export function isActive(state: State): boolean {
  return state.update !== undefined && !state.deletion && !isSuspended(state);
}

/** A duration of the spec in milliseconds, or infinity if it is not set. */
export function durationOf({ update }: State, name: 'interval' | 'sourceInterval' | 'timeout'): number {
  return parseDuration(update?.kfDef.spec[name] ?? '') || Infinity;
}

export function hasTimedOut(state: State): boolean {
  return Date.now() >= (state.pendingSince ?? Infinity) + durationOf(state, 'timeout');
}

export function notify(state: State, notice: string): void {
  state.notices = [...state.notices.filter((other) => other !== notice), notice].slice(-10);
}

export function byName<T extends { name: string }>(items: T[]): Map<string, T> {
  return new Map(items.map((item) => [item.name, item]));
}
