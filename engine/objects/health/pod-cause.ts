import { field, type KubeObject, listAt } from '../../../kube/object.ts';

interface ContainerStatus {
  name: string;
  state?: { waiting?: { reason?: string; message?: string }; terminated?: Exit };
  lastState?: { terminated?: Exit };
  ready?: boolean;
}

interface Exit {
  exitCode: number;
  reason?: string;
}

const ordinaryWaits = ['ContainerCreating', 'PodInitializing'];

/** Why a pod is not running, as its status tells it. */
export function causeOf(pod: KubeObject): string | undefined {
  const scheduled = listAt<Record<string, string>>(pod, 'status.conditions').find(
    ({ type }) => type === 'PodScheduled',
  );
  if (scheduled?.status === 'False')
    return [scheduled.reason ?? 'Unschedulable', scheduled.message].filter(Boolean).join(': ');
  const containers = ['initContainerStatuses', 'containerStatuses'].flatMap((name) =>
    listAt<ContainerStatus>(pod, `status.${name}`),
  );
  for (const { name, state, lastState, ready } of containers) {
    const waiting = ordinaryWaits.includes(state?.waiting?.reason ?? '') ? undefined : state?.waiting;
    const exit = state?.terminated ?? lastState?.terminated;
    // The termination message is left out: it can hold any secret that the container read.
    const lastExit =
      exit?.exitCode && `${name} last exited with ${exit.exitCode}${exit.reason ? ` (${exit.reason})` : ''}`;
    if (!ready && (waiting?.reason || lastExit))
      return [waiting?.reason, lastExit || waiting?.message].filter(Boolean).join(': ');
  }
  return field<string>(pod, 'status.reason');
}
