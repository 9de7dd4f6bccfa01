import { join } from 'node:path';
import {
  projectRoot,
  run,
  sharedKubernetes,
  sharedTemporal,
  tempDir,
  testRoot,
  type TestWorker,
  uniqueName,
} from '../support/index.ts';
import { configMap, scenario } from '../support/scenario.ts';

test("the example's own worker keeps a KfDef, runs a workflow of its own beside it, and stops", async () => {
  const [kubernetes, temporal] = await Promise.all([sharedKubernetes(), sharedTemporal()]);
  const cluster = uniqueName('own');
  const worker = run(
    process.execPath,
    [join(projectRoot, 'examples/own-worker/worker.js'), cluster, tempDir('cache'), testRoot],
    {
      env: { KUBECONFIG: kubernetes.kubeconfig, TEMPORAL_ADDRESS: temporal.address },
    },
  );
  const demo = await scenario({ cluster, kubernetes, temporal } as TestWorker);
  const died = worker.then(({ stderr }) => Promise.reject(new Error(stderr)));
  await Promise.race([demo.apply({ app: [configMap('settings')] }), died]);
  expect(await demo.get(configMap('settings'))).toBeDefined();

  const start = { taskQueue: `kfkeep-${cluster}`, workflowId: uniqueName('freeze'), args: [demo.workflowId] };
  expect(await demo.temporal.workflow.execute('freeze', start)).toBe(`${demo.workflowId} is frozen`);
  await demo.until((status) => status.suspended);
  await demo.delete();
  expect(await worker.kill()).toMatchObject({ code: 0, stdout: expect.stringContaining('is frozen') });
});
