import { spawn } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { isFullSize, measureLife, reportFigures } from '../chaos/histories.ts';
import { configMap, pathOf } from '../chaos/manifests.ts';
import { type Rig, startRig } from '../chaos/rig.ts';
import { atEndOfFile, sharedKubernetes, sharedTemporal, uniqueName, until } from '../support/index.ts';

let rig: Rig;

beforeAll(async () => {
  rig = await startRig(await sharedKubernetes(), await sharedTemporal());
});

/** Starts an install, and holds the write of its object. */
async function catchInMidStep() {
  await rig.workers.ready();
  const id = { namespace: uniqueName('ns'), name: 'demo' };
  const object = configMap(id.namespace, 'settings', { value: 'one' });
  const caught = rig.proxy.trap((it) => it.point === 'write' && it.subject.includes(pathOf(object)));
  const receipt = await rig.apply(id, { app: [object] });
  const workflowId = `${rig.cluster}/${id.namespace}/${id.name}`;
  return { object, receipt, workflowId, write: (await caught)!, life: () => measureLife(rig.client, workflowId) };
}

test('SIGTERM lets the step under way end, and the worker exits with status 0', async () => {
  const { object, receipt, write, life } = await catchInMidStep();
  const ended = rig.workers.replace(write.worker, 'SIGTERM');
  await until(() => rig.workers.log().some((line) => line.includes('worker stopping')));
  expect(write.isAbandoned).toBe(false);
  await write.pass();

  expect((await ended).code).toBe(0);
  await rig.kfkeep.wait(receipt);
  expect((await rig.api.get(pathOf(object))).data).toEqual(object.data);
  expect((await life()).timeouts).toBe(0);
});

test('after SIGKILL, another worker takes up the step', async () => {
  const seconds: number[] = [];
  for (let kills = isFullSize ? 5 : 1; kills > 0; kills--) {
    const { object, receipt, write, life } = await catchInMidStep();
    const killedAt = Date.now();
    const again = rig.proxy.trap((it) => it.point === 'write' && it.subject.includes(pathOf(object)));
    await rig.workers.replace(write.worker);
    write.drop();
    const retry = (await again)!;
    seconds.push((Date.now() - killedAt) / 1000);
    await retry.pass();

    await rig.kfkeep.wait(receipt);
    expect((await rig.api.get(pathOf(object))).data).toEqual(object.data);
    expect((await life()).timeouts).toBe(1);
  }
  reportFigures('Seconds from SIGKILL to the same write by another worker', seconds);
  if (isFullSize) expect(Math.max(...seconds)).toBeLessThan(10);
}, 300_000);

// It takes every core, which would disturb the other files of `npm test`.
(isFullSize ? test : test.skip)(
  'a step that outlasts its heartbeat timeout on a busy machine is not given up',
  async () => {
    const { receipt, workflowId, write, life } = await catchInMidStep();
    const script = 'for (const parent = process.ppid; process.ppid === parent;);';
    const burners = Array.from({ length: 4 * availableParallelism() }, () => spawn(process.execPath, ['-e', script]));
    const stopLoad = () => burners.forEach((burner) => burner.kill('SIGKILL'));
    atEndOfFile(stopLoad);
    await until(async () => {
      const [step] = (await rig.client.workflow.getHandle(workflowId).describe()).raw.pendingActivities!;
      return write.isAbandoned || Number(step.lastHeartbeatTime!.seconds) - Number(step.lastStartedTime!.seconds) > 20;
    });
    stopLoad();
    await write.pass();

    await rig.kfkeep.wait(receipt);
    expect((await life()).timeouts).toBe(0);
  },
);
