import pLimit from 'p-limit';
import type { KfDefId } from '../kfdef/identity.ts';
import type { Spec } from '../kfdef/schema.ts';
import type { KubeClient } from '../kube/client.ts';
import { fieldManagerOf, holderName, markKey } from './objects/ownership/marks.ts';
import type { Services } from './services.ts';
import { Parts } from './store/parts.ts';

/** The part of a KfDef that says how its objects are treated. */
export type Policy = Pick<Spec, 'force' | 'ignore' | 'prune' | 'pruneAfter' | 'driftDetection' | 'serviceAccountName'>;

/** What every step is told of its KfDef. */
export interface Scope {
  id: KfDefId;
  /** Absent until the workflow has met its cluster. */
  clusterUid?: string;
  policy: Policy;
}

/** One run of one step. */
export interface Context extends Scope {
  services: Services;
  signal: AbortSignal;
  holder: string;
  markKey: string;
  fieldManager: string;
  /** The worker's identity: for metadata, and for `kfkeep-system`. */
  kube: KubeClient;
  /** The KfDef's account, if it has one: for every write, dry run and body. */
  actor: KubeClient;
  account?: string;
  parts: Parts;
}

export function contextOf(services: Services, scope: Scope, signal: AbortSignal): Context {
  const { id, policy } = scope;
  const account = policy.serviceAccountName ?? services.defaultServiceAccount;
  const kube = services.kube.with({ signal });
  return {
    ...scope,
    services,
    signal,
    holder: holderName(id),
    markKey: markKey(id),
    fieldManager: fieldManagerOf(id),
    kube,
    actor: kube.with({ user: userOf(id.namespace, account) }),
    account,
    parts: new Parts(kube, holderName(id)),
  };
}

export function userOf(namespace: string, account: string | undefined): string | undefined {
  return account && `system:serviceaccount:${namespace}:${account}`;
}

const requestsPerStep = 8;

/** Works through a list a few at a time. It ends only when all work has, so that no request outlives its step. */
export async function inParallel<T, R>(items: Iterable<T>, work: (item: T) => Promise<R>): Promise<R[]> {
  const limit = pLimit(requestsPerStep);
  let failure: { error: unknown } | undefined;
  const results = await Promise.all(
    [...items].map((item) =>
      limit(() => (failure ? undefined : work(item).catch((error: unknown) => void (failure ??= { error })))),
    ),
  );
  if (failure) throw failure.error;
  return results as R[];
}
