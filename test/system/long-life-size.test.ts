import { storeOf, storePath } from '../chaos/checker.ts';
import { isFullSize, longLifeTimeoutMs, measureLife, reportFigures } from '../chaos/histories.ts';
import { startWorker, until } from '../support/index.ts';
import { configMap, deployment, held, isTrue, scenario } from '../support/scenario.ts';

// At the reduced size, long names make the record as large as a few thousand objects would, and the objects wait behind
// a dependency, so that the record lists them and the API server is spared their writes.
const [applications, objectsEach, nameLength] = isFullSize ? [500, 40, 20] : [16, 100, 240];
const objects = applications * objectsEach;
const payloadLimit = 2 * 2 ** 20;

test(
  `${applications} applications and ${objects} objects bring no payload near Temporal's limit`,
  async () => {
    const worker = await startWorker();
    const { api } = worker.kubernetes;
    const demo = await scenario(worker);
    const patiently = { timeoutMs: longLifeTimeoutMs, intervalMs: isFullSize ? 1000 : 100 };
    const seconds: Record<string, number> = {};
    let largestStatus = 0;
    async function reach(what: string, test: (status: any) => unknown) {
      const started = Date.now();
      await until(async () => {
        const status = await demo.status();
        largestStatus = Math.max(largestStatus, JSON.stringify(status).length);
        return test(status);
      }, patiently);
      seconds[what] = Math.round((Date.now() - started) / 1000);
    }
    const store = async () => storeOf(await api.list(storePath), demo.namespace, 'demo');

    const gate = held(deployment('gate'));
    const names = Array.from({ length: applications }, (_, index) => `app-${index}-`.padEnd(nameLength, 'x'));
    const filesOf = (app: number) => {
      const nameOf = (index: number) => `object-${app}-${index}-`.padEnd(nameLength, 'x');
      const manifests = Array.from({ length: objectsEach }, (_, index) => JSON.stringify(configMap(nameOf(index))));
      return { 'kustomization.yaml': 'resources: [all.yaml]', 'all.yaml': manifests.join('\n---\n') };
    };
    const content = { gate: [gate], ...Object.fromEntries(names.map((name, index) => [name, filesOf(index)])) };
    const kfDef = demo.kfDef(content, { dependsOn: Object.fromEntries(names.map((name) => [name, ['gate']])) });

    await demo.client.apply(kfDef, { cluster: worker.cluster });
    await reach('rendered', (status) => status.requests[0]?.outcome === 'Done');
    if (isFullSize) {
      await demo.setReady(gate);
      await reach('available', (status) => isTrue(status, 'Available'));
      expect(
        await api.list(`/api/v1/namespaces/${demo.namespace}/configmaps?labelSelector=kfkeep.dev/managed`),
      ).toHaveLength(objects);
    }
    const { own, record } = await until(async () => {
      const found = await store();
      return found.record && found.stray.length === 0 && found;
    });
    expect(Object.keys(record.objects)).toHaveLength(objects + 1);
    const recordParts = own.filter(({ type }) => type.startsWith('kfkeep.dev/record')).length;
    expect(recordParts).toBeGreaterThan(1);

    // Every application fails, each with a message of its own.
    for (const { kustomizeConfig } of kfDef.spec.applications)
      kustomizeConfig.repoRef.path += `/${'missing/'.repeat(50)}`;
    await demo.client.apply(kfDef, { cluster: worker.cluster });
    await reach('failed', (status) => status.applications.every(({ phase }) => phase === 'Failed'));
    const { timeouts } = await measureLife(demo.temporal, demo.workflowId);

    // A worker that has nothing in memory must put the record together from its parts.
    await worker.stop();
    await startWorker({ cluster: worker.cluster });
    await demo.client.delete(demo.id);
    await reach('deleted', (status) => status.deletion === 'Deleted');
    expect((await store()).own).toEqual([]);
    expect(await demo.get(gate)).toBeUndefined();
    expect(await api.list(`/api/v1/namespaces/${demo.namespace}/configmaps?labelSelector=kfkeep.dev/managed`)).toEqual(
      [],
    );

    const life = await measureLife(demo.temporal, demo.workflowId);
    reportFigures('Size', { ...life, largestStatus, recordParts, seconds });
    // Scaled, so that the reduced size too would notice a payload that grows with the objects.
    expect(Math.max(life.largestPayload, largestStatus)).toBeLessThan(payloadLimit / (isFullSize ? 2 : 20));
    expect(timeouts).toBe(0);
  },
  longLifeTimeoutMs,
);
