import { failed, pending, ProblemError } from '../../kfdef/problem.ts';
import type { KubeClient } from '../../kube/client.ts';
import { namespaces } from '../../kube/resource.ts';

/** A cluster can be rebuilt behind one address while a worker runs, so the answer is not kept for long. */
const ttlMs = 2000;

/** Which cluster a worker talks to: the UID of `kube-system`. */
export class ClusterIdentity {
  private last?: { uid: Promise<string>; time: number };

  constructor(private readonly client: KubeClient) {}

  uid(): Promise<string> {
    if (!this.last || performance.now() - this.last.time > ttlMs) {
      this.last = { uid: this.read(), time: performance.now() };
      this.last.uid.catch(() => (this.last = undefined));
    }
    return this.last.uid;
  }

  async require(bound: string): Promise<void> {
    const uid = await this.uid();
    if (uid === bound) return;
    const message =
      `the worker talks to another cluster (kube-system has the UID ${uid}) than the one this KfDef was installed ` +
      `on (${bound}): point the worker back, or run "kfkeep rebind" to install it on this one`;
    throw new ProblemError({ ...failed('WrongCluster', message), retryAfterMs: 15_000 });
  }

  private async read(): Promise<string> {
    const system = await this.client.get({ resource: namespaces, name: 'kube-system' }, { metadataOnly: true });
    if (!system?.metadata.uid) throw new ProblemError(pending('ServerError', 'the cluster has no kube-system yet'));
    return system.metadata.uid;
  }
}
