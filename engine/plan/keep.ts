import { describe, keyOf } from '../../kube/object.ts';
import {
  customResourceDefinitions,
  namespaces,
  persistentVolumeClaims,
  persistentVolumes,
} from '../../kube/resource.ts';
import type { Context } from '../context.ts';
import { inParallel } from '../objects/parallel.ts';
import { exemptedBy } from '../objects/ownership/exemptions.ts';
import { isShared, marksOn } from '../objects/ownership/marks.ts';
import { systemNamespace } from '../store/parts.ts';
import { isContainer, isVolume, roleOf } from '../objects/kinds.ts';
import { namespaceKey } from '../objects/wanted.ts';
import { Containers } from './contents.ts';
import type { Found } from './locate.ts';
import { foundAs, Owners } from './owners.ts';

export interface Question {
  /** Ours alone, and no longer wanted. */
  doomed: Found[];
  /** Still wanted, by this KfDef or another, or exempt. */
  staying: Found[];
  deleteData: boolean;
}

const systemNamespaces = ['default', 'kube-system', 'kube-public', 'kube-node-lease', systemNamespace].map(
  namespaceKey,
);

/** Decides which of the doomed objects must be kept, because of what they are or of what would go with them. */
export class Keeper {
  /** Why, by key. */
  readonly kept = new Map<string, string>();
  readonly containers: Containers;
  private readonly doomed: Map<string, Found>;
  private readonly doomedUids: Map<string | undefined, Found>;
  private readonly owners: Owners;
  private readonly protectedUids = new Set<string | undefined>();

  constructor(
    private readonly context: Context,
    private readonly question: Question,
  ) {
    this.doomed = new Map(question.doomed.map((found) => [found.key, found]));
    this.doomedUids = new Map(question.doomed.map((found) => [found.live.metadata.uid, found]));
    this.owners = new Owners(context, [...question.doomed, ...question.staying]);
    this.containers = new Containers(context);
  }

  /** Judges all but the contents of Namespaces and CRDs, which are best read just before these are deleted. */
  async judgeObjects(): Promise<void> {
    const { doomed, staying, deleteData } = this.question;
    if (doomed.length === 0) return;
    for (const found of doomed) {
      const annotation = exemptedBy(found.live.metadata);
      if (annotation) await this.keep(found, `it is marked ${annotation}`);
      else if (systemNamespaces.includes(found.key)) await this.keep(found, 'the cluster needs it');
      else if (isVolume(found.ref) && !deleteData) await this.keep(found, 'it holds data');
    }
    await inParallel(staying, (found) => this.protect(found, found));
    await inParallel(await this.ownedData(), async (found) => {
      const isOurs = this.doomedUids.has(found.live.metadata.uid);
      if (isOurs && isContainer(found.ref)) await this.judgeContainer(found);
      else if (isOurs) return;
      else if (!deleteData || exemptedBy(found.live.metadata) || isShared(this.context, found))
        await this.protect(found, found);
      else if (isContainer(found.ref) && (await this.hasDoomedOwner(found)) && (await this.holdout(found))) {
        await this.protect(found, found);
      }
    });
  }

  /** In the order of a removal: a CRD that is kept may keep a namespace. */
  async judgeContainers(): Promise<void> {
    for (const role of ['definition', 'namespace']) {
      const containers = this.question.doomed.filter(({ ref }) => roleOf(ref) === role);
      await inParallel(containers, (found) => this.judgeContainer(found));
    }
  }

  async judgeContainer(container: Found): Promise<void> {
    const reason = this.kept.has(container.key) ? undefined : await this.holdout(container);
    if (reason) await this.keep(container, reason);
  }

  async keep(found: Found, reason: string): Promise<void> {
    if (!this.kept.has(found.key)) this.kept.set(found.key, reason);
    await this.protect(found, found);
  }

  /** Whether an object is to be deleted, or will be collected once its owners are. */
  async isGoing(found: Found, below: Found[] = []): Promise<boolean> {
    const { uid, ownerReferences = [] } = found.live.metadata;
    const ours = this.doomedUids.get(uid);
    if (ours) return !this.kept.has(ours.key);
    if (ownerReferences.length === 0 || this.protectedUids.has(uid) || below.includes(found)) return false;
    // The garbage collector, too, leaves an object whose owner it cannot look up.
    if (await this.owners.hasUnserved(found)) return false;
    for (const owner of await this.owners.of(found)) if (!(await this.isGoing(owner, [...below, found]))) return false;
    return true;
  }

  /** Why a Namespace or CRD may not be emptied. */
  private async holdout(container: Found): Promise<string | undefined> {
    const { objects, doubt } = await this.containers.contentsOf(container);
    for (const found of objects) {
      const { metadata } = found.live;
      const holds = `it holds ${describe(found.ref)}`;
      const ours = this.doomedUids.get(metadata.uid);
      if (ours && !this.kept.has(ours.key)) continue;
      // Controllers copy labels to what they make, so a mark on an owned object proves nothing.
      const isHeld = marksOn(metadata).length > 0 && !metadata.ownerReferences?.length;
      if (ours || isHeld || exemptedBy(metadata)) return holds;
      if (this.question.deleteData) continue;
      if (isVolume(found.ref)) return holds;
      if (!(await this.isGoing(found))) return `${holds}, which this KfDef did not make`;
    }
    return doubt && `it may hold more than can be seen: ${doubt}`;
  }

  /** Keeps whatever the object would go with: its namespace, its CRD and its owners, and so on upwards. */
  private async protect(found: Found, cause: Found): Promise<void> {
    if (this.protectedUids.has(found.live.metadata.uid)) return;
    this.protectedUids.add(found.live.metadata.uid);
    const containers = this.containersOf(found);
    for (const parent of [...containers, ...(await this.owners.of(found))]) {
      const ours = this.doomedUids.get(parent.live.metadata.uid);
      const reason = containers.includes(parent)
        ? `it holds ${describe(found.ref)}`
        : `${describe(cause.ref)} would go with it`;
      if (ours && !this.kept.has(ours.key)) this.kept.set(ours.key, reason);
      await this.protect(parent, cause);
    }
  }

  /** Its namespace and its CRD, if they are doomed. */
  private containersOf({ ref, resource }: Found): Found[] {
    const name = `${resource.plural}.${ref.group}`;
    const definitionKey = keyOf({
      group: 'apiextensions.k8s.io',
      kind: 'CustomResourceDefinition',
      namespace: '',
      name,
    });
    return [namespaceKey(ref.namespace), definitionKey].flatMap((key) => this.doomed.get(key) ?? []);
  }

  private async hasDoomedOwner(found: Found, below: Found[] = []): Promise<boolean> {
    for (const owner of below.includes(found) ? [] : await this.owners.of(found)) {
      if (
        this.doomedUids.has(owner.live.metadata.uid) ||
        this.containersOf(owner).length > 0 ||
        (await this.hasDoomedOwner(owner, [...below, found]))
      )
        return true;
    }
    return false;
  }

  /** The cluster's volumes, Namespaces and CRDs that the garbage collector would take along with some owner. */
  private async ownedData(): Promise<Found[]> {
    const kinds = [persistentVolumeClaims, persistentVolumes, namespaces, customResourceDefinitions];
    // Only a cluster-scoped object can own a cluster-scoped one.
    const mayOwnAny = this.question.doomed.some(({ ref }) => !ref.namespace);
    const scopes = mayOwnAny
      ? kinds.map((resource) => ({ resource }))
      : [...new Set(this.question.doomed.map(({ ref }) => ref.namespace))].map((namespace) => ({
          resource: persistentVolumeClaims,
          namespace,
        }));
    const lists = await inParallel(scopes, async (scope) => {
      const listed = await this.context.kube.list(scope, { metadataOnly: true });
      return listed
        .filter(({ metadata }) => metadata.ownerReferences?.length)
        .map((live) => foundAs(scope.resource, live));
    });
    return lists.flat();
  }
}

/** Why each of the doomed objects that must be kept is to be, by key. */
export async function whyKept(context: Context, question: Question): Promise<Map<string, string>> {
  const keeper = new Keeper(context, question);
  await keeper.judgeObjects();
  await keeper.judgeContainers();
  return keeper.kept;
}
