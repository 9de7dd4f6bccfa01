import { type LabelSelector, selects } from '../../kube/label-selector.ts';
import { field, keyOf, type KubeObject, listAt } from '../../kube/object.ts';
import { podLabelsOf } from './pod-template.ts';
import { type Item, namespaceKey, type Wanted } from './wanted.ts';

interface Webhook {
  namespaceSelector?: LabelSelector;
  objectSelector?: LabelSelector;
}

interface Creation {
  group: string;
  plural: string;
  /** Undefined ignores `objectSelector`, and matches only a webhook that namespaces opt in to by a label. */
  labels: Record<string, string> | undefined;
  namespaceLabels: Record<string, string>;
}

/** CEL `matchConditions` can only narrow a match, so leaving them out errs towards waiting. */
function intercepts(configuration: KubeObject, creation: Creation): boolean {
  const lists = (rule: unknown, name: string, ...values: string[]): boolean => {
    const listed = field(rule, name);
    return Array.isArray(listed) && ['*', ...values].some((value) => listed.includes(value));
  };
  return listAt<Webhook>(configuration, 'webhooks').some(
    (webhook) =>
      selects(webhook.namespaceSelector, creation.namespaceLabels) &&
      (creation.labels ? selects(webhook.objectSelector, creation.labels) : !selects(webhook.namespaceSelector, {})) &&
      listAt(webhook, 'rules').some(
        (rule) =>
          lists(rule, 'operations', 'CREATE') &&
          lists(rule, 'apiGroups', creation.group) &&
          lists(rule, 'resources', creation.plural, '*/*', `${creation.plural}/*`),
      ),
  );
}

/** The labels of namespaces that no application renders, by name. */
export type LiveNamespaceLabels = ReadonlyMap<string, Record<string, string> | undefined>;

/** Tells which admission webhooks intercept which workloads. */
export class WebhookMatcher {
  constructor(
    private readonly wanted: Wanted,
    private readonly liveLabels: LiveNamespaceLabels,
  ) {}

  matchesPods(configuration: Item, workload: Item): boolean {
    const creation = { group: '', plural: 'pods', labels: podLabelsOf(workload.manifest) };
    return intercepts(configuration.manifest, { ...creation, namespaceLabels: this.labelsOf(workload.ref.namespace) });
  }

  /** Whether the workload's namespace has asked for the webhook, even if the workload's own pods opt out. */
  matchesNamespace(configuration: Item, { ref }: Item): boolean {
    return intercepts(configuration.manifest, {
      group: '',
      plural: 'pods',
      labels: undefined,
      namespaceLabels: this.labelsOf(ref.namespace),
    });
  }

  matchesItself(configuration: Item, { ref, resource, manifest }: Item): boolean {
    const creation = { group: ref.group, plural: resource?.plural ?? '', labels: manifest.metadata.labels ?? {} };
    return intercepts(configuration.manifest, { ...creation, namespaceLabels: this.labelsOf(ref.namespace) });
  }

  /** Whether the workload's pods are what the configuration's Service sends requests to. */
  isBackend(configuration: Item, workload: Item): boolean {
    return servicesOf(configuration).some(({ namespace, name }) => {
      const service = this.wanted.items.get(keyOf({ group: '', kind: 'Service', namespace, name }));
      const matchLabels = field<Record<string, string>>(service?.manifest, 'spec.selector');
      return (
        namespace === workload.ref.namespace && matchLabels && selects({ matchLabels }, podLabelsOf(workload.manifest))
      );
    });
  }

  private labelsOf(namespace: string): Record<string, string> {
    const rendered = this.wanted.items.get(namespaceKey(namespace))?.manifest.metadata.labels;
    return { 'kubernetes.io/metadata.name': namespace, ...this.liveLabels.get(namespace), ...rendered };
  }
}

export function servicesOf({ manifest }: Item): { namespace: string; name: string }[] {
  return listAt(manifest, 'webhooks').flatMap(
    (webhook) => field<{ namespace: string; name: string }>(webhook, 'clientConfig.service') ?? [],
  );
}
