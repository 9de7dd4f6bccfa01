import { readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import yaml from 'js-yaml';
import { KfkeepClient } from '../../client/client.ts';
import { workflowIdOf } from '../../kfdef/identity.ts';
import { isWrite } from './audit.ts';
import { atEndOfFile } from './cleanup.ts';
import { corpusPath } from './corpus.ts';
import { writeRepo } from './files.ts';
import type { TestKubernetes } from './servers.ts';
import type { TestWorker } from './worker.ts';

/** For a hook or a test that installs Kubeflow, on a machine that may be busy. */
export const installMs = 600_000;

/** Reads without the product's parser. Kustomize and kfkeep both quote any text that could be taken for something else. */
export function objectsIn(text: string): any[] {
  return yaml.loadAll(text, null, { schema: yaml.CORE_SCHEMA }).filter(Boolean);
}

/** A KfDef of the corpus, with absolute paths to its repos. */
export function corpusKfDef(name: string) {
  const file = corpusPath(name, 'kfdef.yaml');
  const [kfDef] = objectsIn(readFileSync(file, 'utf8'));
  for (const repo of kfDef.spec.repos) repo.uri = resolve(dirname(file), repo.uri);
  return kfDef;
}

/** Runs the CLI, which must succeed, and gives what it printed. */
export async function succeed(worker: TestWorker, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await worker.kfkeep(args);
  if (code !== 0) throw new Error(`kfkeep ${args.join(' ')} exited with ${code}:\n${stdout.slice(-3000)}\n${stderr}`);
  return stdout;
}

export function applyWithCli(worker: TestWorker, kfDef: object): Promise<string> {
  return succeed(worker, 'apply', '-f', join(writeRepo({ 'kfdef.yaml': kfDef }), 'kfdef.yaml'), '--timeout', '8m');
}

/** Requests about one KfDef, through the client library. */
export async function requestsFor({ temporal, cluster }: TestWorker, { metadata }) {
  const connection = await Connection.connect({ address: temporal.address });
  atEndOfFile(() => connection.close());
  const temporalClient = new Client({ connection });
  const client = new KfkeepClient(temporalClient);
  const id = { cluster, namespace: metadata.namespace, name: metadata.name ?? 'kubeflow' };
  return {
    apply: async (kfDef: object, options = {}) => client.wait(await client.apply(kfDef, { cluster }), options),
    reconcile: async (until = 'available') => client.wait(await client.reconcile(id), { until }),
    delete: async (options = {}) => client.wait(await client.delete(id, options)),
    status: () => client.status(id, { timeoutMs: 30_000 }),
    /** The current run's events as Temporal stores them, in which payloads are plain JSON. */
    async historyText() {
      const { events } = await temporalClient.workflow.getHandle(workflowIdOf(id)).fetchHistory();
      return events!.map((event: any) => Buffer.from(event.constructor.encode(event).finish()).toString()).join('');
    },
  };
}

/** What any worker asked to change while `work` ran. */
export async function writesDuring({ audit }: TestKubernetes, work: () => Promise<unknown>): Promise<string[]> {
  const mark = await audit.mark();
  await work();
  return (await audit.writesSince(mark)).filter(isByWorker).map(({ verb, uri }) => `${verb} ${uri}`);
}

export function isByWorker({ user }: { user: string }): boolean {
  return user.startsWith('system:serviceaccount:kube-system:worker-');
}

export function managedObjects(kubernetes: TestKubernetes): Promise<any[]> {
  return allObjects(kubernetes, '?labelSelector=kfkeep.dev/managed');
}

/** The objects of each version of each kind that, by the audit log, a worker ever wrote. */
export async function allObjects({ api, audit }: TestKubernetes, query = ''): Promise<any[]> {
  const writes = (await audit.since(0)).filter((event) => isWrite(event) && isByWorker(event));
  const collections = writes.map(
    ({ uri, objectRef }) => `${/^\/(api|apis\/[^/]+)\/[^/]+/.exec(uri)![0]}/${objectRef!.resource}`,
  );
  const lists = await Promise.all([...new Set(collections)].sort().map((path) => api.get(path + query)));
  return lists.flatMap((list) =>
    (list?.items ?? []).map((item) => ({ apiVersion: list.apiVersion, kind: list.kind.replace(/List$/, ''), ...item })),
  );
}
