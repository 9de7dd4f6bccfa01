import { kindKey } from '../../kube/object.ts';
import { type Role, roleOf } from './kinds.ts';
import { configReadBy } from './pod-template.ts';
import { type Item, namespaceKey, type Wanted } from './wanted.ts';
import { type LiveNamespaceLabels, servicesOf, WebhookMatcher } from './webhooks.ts';

/**
 * Decides between objects of one application whose prerequisites are in place. A webhook goes late, since one that
 * fails closed may guard what its own backend needs.
 */
const waveByRole: Record<Role, number> = {
  namespace: 0,
  definition: 1,
  support: 1,
  workload: 2,
  interceptor: 3,
  custom: 4,
};

const deferredWave = 5;

/** Groups objects that may be written at the same time, the earliest group first. */
export function wavesOf(items: Item[]): Item[][] {
  const waves = Array.from({ length: deferredWave + 1 }, (): Item[] => []);
  for (const item of items) waves[item.isDeferred ? deferredWave : waveByRole[roleOf(item.ref)]]?.push(item);
  return waves;
}

export const mutatingWebhookKind = 'admissionregistration.k8s.io/MutatingWebhookConfiguration';

export function isMutatingWebhook({ ref }: Item): boolean {
  return kindKey(ref) === mutatingWebhookKind;
}

/** What must be in the cluster before what, across applications. The relation has no cycle. */
export class Order {
  private readonly matcher: WebhookMatcher;
  private readonly mutators: Item[];
  /** The backends that a webhook configuration would keep from starting, by its key. */
  private readonly guarded = new Map<string, Item[]>();

  constructor(
    private readonly wanted: Wanted,
    liveLabels: LiveNamespaceLabels,
  ) {
    this.matcher = new WebhookMatcher(wanted, liveLabels);
    this.mutators = wanted.byKind.get(mutatingWebhookKind) ?? [];
  }

  prerequisitesOf(item: Item): Item[] {
    const role = roleOf(item.ref);
    const keys = [
      ...(item.ref.namespace ? [namespaceKey(item.ref.namespace)] : []),
      ...(role === 'workload' ? configReadBy(item.manifest) : []),
      ...(role === 'interceptor' ? servicesOf(item).map(({ namespace }) => namespaceKey(namespace)) : []),
    ];
    return [
      ...keys.map((key) => this.wanted.items.get(key)),
      role === 'custom' ? this.wanted.definitions.get(kindKey(item.ref)) : undefined,
      ...(role === 'workload' ? this.mutatorsOf(item) : []),
      ...(role === 'interceptor' ? this.guardedBackendsOf(item) : []),
    ].filter((prerequisite) => prerequisite !== undefined);
  }

  /** The workloads whose pods a mutating webhook configuration is meant to change. */
  workloadsMutatedBy(configuration: Item): Item[] {
    return this.wanted.workloads.filter(
      (workload) =>
        this.matcher.matchesPods(configuration, workload) && !this.matcher.isBackend(configuration, workload),
    );
  }

  private mutatorsOf(workload: Item): Item[] {
    const matching = this.mutators.filter(
      (mutator) =>
        (this.matcher.matchesPods(mutator, workload) || this.matcher.matchesNamespace(mutator, workload)) &&
        !this.matcher.isBackend(mutator, workload),
    );
    // Two backends, each guarded by the other's webhook, must not wait for each other.
    const isGuarded = this.mutators.some((mutator) => this.guardedBackendsOf(mutator).includes(workload));
    return isGuarded ? matching.filter((mutator) => this.guardedBackendsOf(mutator).length === 0) : matching;
  }

  private guardedBackendsOf(configuration: Item): Item[] {
    let backends = this.guarded.get(configuration.key);
    if (!backends) {
      backends = this.wanted.workloads.filter(
        (workload) =>
          this.matcher.isBackend(configuration, workload) &&
          (this.matcher.matchesPods(configuration, workload) || this.matcher.matchesItself(configuration, workload)),
      );
      this.guarded.set(configuration.key, backends);
    }
    return backends;
  }
}
