import { checkCluster } from './checker.ts';
import type { Write } from './ledger.ts';
import { claimOf, configMap, job, pathOf, pluginObject } from './manifests.ts';
import { Model } from './model.ts';
import { untruthsIn } from './status-checker.ts';
import type { Request, Update } from './steps.ts';
import { checkWrites } from './write-checker.ts';

const kfDef = 'ant';
const [settings, migration, claim] = [
  configMap('ns', 'ant-a', { value: 'v1' }),
  job('ns', 'ant-job'),
  claimOf('ns', kfDef),
];

function update(value: string, objects: any[], rest: Partial<Update> = {}): Update {
  const applications = { one: objects };
  return { type: 'update', kfDef, value, applications, changed: applications, approval: 'never', ...rest };
}

function modelAfter(...requests: Request[]): Model {
  const model = new Model(kfDef);
  for (const request of requests) {
    model.take({ requestId: request.type, request });
    model.confirm({ revision: 1, plan: { id: 'first' } });
    if (!model.bookmark) model.setBookmark();
  }
  return model;
}

function write(type: Write['type'], object: any): Write {
  return { type, path: pathOf(object), body: JSON.stringify(object), at: performance.now(), isLate: false };
}

const rulesOf = (findings: string[]) => findings.map((finding) => finding.split(':')[0]);

describe('among the writes, the checker finds', () => {
  const held = update('v1', [settings], { approval: 'always' });
  const rulesBroken = (model: Model, ...writes: Write[]) => rulesOf(checkWrites(writes, model.expected));

  test('one of a held or rejected update', () => {
    const decided = (type: 'approve' | 'reject') => modelAfter(held, { type, kfDef });
    expect(rulesBroken(modelAfter(held), write('create', settings))).toEqual(['approval']);
    expect(rulesBroken(decided('reject'), write('create', settings))).toEqual(['approval']);
    expect(rulesBroken(decided('approve'), write('create', settings))).toEqual([]);
  });

  test('one during a suspension', () => {
    const suspended = [update('v1', [settings]), { type: 'suspend', kfDef } as const];
    expect(rulesBroken(modelAfter(...suspended), write('update', settings))).toEqual(['suspension']);
    expect(rulesBroken(modelAfter(...suspended, { type: 'resume', kfDef }), write('update', settings))).toEqual([]);
  });

  test('a Job that a rollback runs again', () => {
    const dropped = [update('v1', [migration]), update('v2', [settings])];
    const runs = [write('create', migration), write('create', migration)];
    expect(rulesBroken(modelAfter(...dropped, { type: 'rollback', kfDef, byDefault: false }), ...runs)).toEqual([
      'job',
    ]);
    expect(rulesBroken(modelAfter(...dropped, update('v3', [migration])), ...runs)).toEqual([]);
  });

  test('the delete of a claim', () => {
    const deleted = (deleteData: boolean) => modelAfter(update('v1', [claim]), { type: 'delete', kfDef, deleteData });
    expect(rulesBroken(deleted(false), write('delete', claim))).toEqual(['data']);
    expect(rulesBroken(deleted(true), write('delete', claim))).toEqual([]);
  });
});

test("after a delete, the checker finds a plugin's object, and a claim that is marked or gone", async () => {
  const plugin = { name: 'ant-plugin-a', value: 'v1' };
  const made = pluginObject('ns', plugin);
  const kfDefs = [modelAfter(update('v1', [claim], { plugin }), { type: 'delete', kfDef }).expected];
  const everWanted = new Set([claim, made].map(pathOf));
  const expected = { namespace: 'ns', kfDefs, everWanted, uids: new Map(), strangers: new Map() };
  const rulesBroken = async (...live: any[]) => {
    const api: any = { get: async (path: string) => live.find((object) => pathOf(object) === path) };
    return rulesOf(await checkCluster(api, expected, [write('create', claim)]));
  };
  const marked = { ...claim, metadata: { ...claim.metadata, labels: { 'ns.kfdef.kfkeep.dev/ant': '' } } };
  expect(await rulesBroken(claim)).toEqual([]);
  expect(await rulesBroken(claim, made)).toEqual(['leak']);
  expect(await rulesBroken(marked)).toEqual(['equal']);
  expect(await rulesBroken()).toEqual(['data']);
});

test('after a restore, the checker finds a plan that has another id', () => {
  const model = modelAfter(update('v1', [settings], { approval: 'always' }));
  model.loseWorkflow();
  const status = { requests: [], suspended: false, conditions: [{ type: 'Degraded', status: 'True' }] };
  expect(untruthsIn({ ...status, plan: { id: 'first' } }, model.expected)).toEqual([]);
  expect(untruthsIn({ ...status, plan: { id: 'other' } }, model.expected)).toEqual(['the plan is other, not first']);
});
