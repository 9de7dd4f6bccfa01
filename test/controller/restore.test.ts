import { Driver, installed } from './driver.ts';

/** A delete waits for their clean-up, and is saved meanwhile. */
const plugins = [{ kind: 'P', spec: { name: 'x' } }];

/** With the source gone, any fetch would show. */
function restored(d: Driver) {
  d.cluster.sources = {};
  d.terminate();
  expect(d.ask('restore').outcome).toBe('Done');
  return d.status;
}

test('a restored KfDef is repaired, and fetches nothing', () => {
  const d = installed(['1', '2']);
  delete d.cluster.live.a;
  expect(restored(d)).toMatchObject({ generation: 2, observedGeneration: 2, revision: 2 });
  expect([d.cluster.live, d.count('fetch'), d.reasonOf('Available')]).toEqual([{ a: '2' }, 2, 'Available']);
});

test('a suspension, a rollback and a held plan outlive the workflow', () => {
  const d = installed(['1', '2'], { approval: 'always' });
  d.ask('rollback');
  const { plan, rollback } = d.apply({ a: '3' });
  d.ask('suspend');
  expect(restored(d)).toMatchObject({ suspended: true, plan, rollback });
  d.ask('approve', { plan: plan.id });
  d.ask('resume');
  expect(d.cluster.live).toEqual({ a: '3' });
});

test('an update that waits for a resume outlives the workflow, and so does a delete', () => {
  const d = installed(['1']);
  d.ask('suspend');
  d.apply({ a: '2' });
  d.terminate();
  d.ask('restore');
  d.ask('resume');
  expect(d.cluster.live).toEqual({ a: '2' });
  d.apply({ a: '2' }, { plugins });
  d.send('delete');
  d.settle('plugin');
  expect([restored(d).deletion, d.cluster.live]).toEqual(['Deleted', {}]);
});

test("the operator's repeat of a resource to a new workflow keeps a rollback, and its next edit ends it", () => {
  const resource = (generation) => ({ uid: 'u', generation, creationTimestamp: 't' });
  const d = new Driver();
  d.apply({ a: '1' }, { resource: resource(1) });
  d.apply({ a: 'bad' }, { resource: resource(2) });
  d.ask('rollback');
  d.terminate();
  expect(d.apply({ a: 'bad' }, { resource: resource(2) })).toMatchObject({ generation: 2, rollback: { to: 1 } });
  expect([d.cluster.live, d.count('fetch')]).toEqual([{ a: '1' }, 2]);
  d.terminate();
  expect(d.apply({ a: '3' }, { resource: resource(3) })).toMatchObject({ generation: 3, rollback: undefined });
});

test('an apply to a new workflow is judged by the approval rule in the record', () => {
  const d = installed(['1'], { approval: 'always' });
  d.terminate();
  expect(d.apply({ a: '2' }).plan).toBeDefined();
});

test('a revision that has been Available is not rolled back because it is sick after a restore', () => {
  const d = installed(['1', '2'], { autoRollback: true, timeout: '1m' });
  d.cluster.apply = () => ({
    type: 'done',
    value: { unhealthy: { type: 'pending', reason: 'NotReady', message: '' } },
  });
  restored(d);
  expect(d.wait(10 * 60_000).revision).toBe(2);
});

test('a commit whose answer was lost is found in the record', () => {
  const d = installed(['1']);
  d.update({ a: '2' }, { force: true });
  d.settle('commit');
  d.finish('record', 'after');
  d.apply({ a: '3' }, { approval: 'always' });
  expect([d.cluster.live, d.started.findLast(({ step }) => step === 'apply').scope.policy.force]).toEqual([
    { a: '2' },
    true,
  ]);
});

describe('when the record is lost', () => {
  const lose = (d: Driver) => ((d.cluster.record = undefined), d);
  const warning = ['the record was lost'];

  test('a delete still removes the objects', () => {
    const d = lose(installed(['1']));
    expect([d.ask('delete').outcome, d.cluster.live, d.status.warnings]).toEqual(['Done', {}, warning]);
  });

  test('an update prunes what it drops, continues the history, and warns', () => {
    const d = lose(installed(['1', '2']));
    d.update({ b: '1' });
    expect(d.wait(1000)).toMatchObject({ revision: 3, warnings: warning });
    expect(d.cluster.live).toEqual({ b: '1' });
  });

  test.each([[false], [true]])("a watch's signal has it rebuilt, with suspended %s", (isSuspended) => {
    const d = installed(['1']);
    if (isSuspended) d.ask('suspend');
    lose(d).turn({ type: 'request', signal: 'reconcile', options: { changed: [] } });
    expect(d.settle().warnings).toEqual(warning);
    expect(restored(d).suspended).toBe(isSuspended);
  });
});

test('an apply to a new workflow calls off a delete that had not begun', () => {
  const d = installed(['1'], { plugins });
  d.send('delete');
  d.settle('plugin');
  d.terminate();
  expect([d.apply({ a: '2' }).deletion, d.cluster.live]).toEqual([undefined, { a: '2' }]);
});

test.each([
  [{ deletionPolicy: 'Orphan' }, 'Done'],
  [{ deletionProtection: true }, 'Refused'],
])("a delete that comes before the record is read obeys the record's %j", (committed, outcome) => {
  const d = installed(['1'], { approval: 'always', ...committed });
  d.terminate();
  d.update({ a: '2' });
  expect([d.ask('delete').outcome, d.cluster.live]).toEqual([outcome, { a: '1' }]);
});

test('a bad update that starts a new workflow is rolled back to the revision that was Available', () => {
  const spec = { autoRollback: true, timeout: '1m' };
  const d = installed(['1', '2'], spec);
  d.terminate();
  d.apply({ a: 'sick' }, spec);
  d.wait(61_000);
  expect(d.cluster.live).toEqual({ a: '2' });
});
