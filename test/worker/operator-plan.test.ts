import { planFor } from '../../worker/operator/plan.ts';
import { checkResource, finalizer, originOf } from '../../worker/operator/resource.ts';

const creationTimestamp = '2026-01-01T00:00:00Z';
const ours = { uid: 'u', generation: 1, creationTimestamp, clusterUid: 'here' };
const anothers = { ...ours, uid: 'v', clusterUid: 'there' };
const terminating = { generation: 2, deletionTimestamp: creationTimestamp, finalizers: [finalizer] };
const refused = (signal: string, agoMs: number) => ({
  id: `resource/u/1/${signal}/3`,
  signal,
  outcome: 'Refused',
  message: 'no',
  time: new Date(Date.now() - agoMs).toISOString(),
});

async function plan({ metadata = {}, spec = {}, status, hasRecord = true }: any) {
  const resource = {
    apiVersion: 'kfdef.apps.kubeflow.org/v1',
    kind: 'KfDef',
    metadata: { name: 'demo', namespace: 'team', uid: 'u', generation: 1, creationTimestamp, ...metadata },
    spec,
  };
  const { send, problem, release } = await planFor({
    resource,
    origin: originOf(resource, 'here'),
    checked: checkResource(resource),
    status: status && { generation: 1, revision: 1, conditions: [], requests: [], ...status },
    hasRecord: async () => hasRecord,
  });
  const isSuspended = send?.signal === 'update' && send.kfDef.spec.suspend;
  const words = [
    send?.requestId.split('/').slice(3).join(' '),
    isSuspended && 'suspended',
    problem?.reason,
    release && 'release',
  ];
  return words.filter(Boolean).join(', ');
}

test.each([
  ['a workflow that the CLI started is taken over', { status: {} }, 'update 1'],
  ['a namesake on another cluster is not', { status: { resource: anothers }, hasRecord: false }, 'WrongCluster'],
  ['nor is one that the CLI started there', { status: {}, hasRecord: false }, 'WrongCluster'],
  ['nor one whose record was copied here', { status: { conditions: [{ reason: 'WrongCluster' }] } }, 'WrongCluster'],
  ['until it is rebound', { status: { resource: anothers } }, 'update 1'],
  ['a refused update rests', { status: { requests: [refused('update', 0)] } }, 'UpdateRefused'],
  ['and is then sent again', { status: { requests: [refused('update', 60_000)] } }, 'update 4, UpdateRefused'],
  ['the start of a deletion is no edit', { metadata: terminating, status: { resource: ours } }, 'delete 1'],
  [
    'an edit goes before the delete',
    { metadata: { ...terminating, generation: 3 }, status: { resource: ours } },
    'update 1',
  ],
  ["a resource that never drove it spares the CLI's KfDef", { metadata: terminating, status: {} }, 'release'],
  ['a lost workflow learns the policy, and installs nothing', { metadata: terminating }, 'update 1, suspended'],
  ['but not from an invalid resource', { metadata: terminating, spec: { interval: 1 } }, 'InvalidKfDef'],
  ['with no record, nothing is left to do', { metadata: terminating, hasRecord: false }, 'release'],
  [
    'protection holds although its edit was invalid',
    {
      metadata: { ...terminating, generation: 3 },
      spec: { interval: 1, deletionProtection: true },
      status: { resource: ours },
    },
    'DeleteRefused',
  ],
])('%s', async (_, facts, expected) => {
  expect(await plan(facts)).toBe(expected);
});
