import { Driver, installed } from './driver.ts';

const always = { approval: 'always' };

test('a rollback commits nothing of a held update, so the next one is still held', () => {
  const d = installed(['1', '2'], always);
  d.apply({ a: '3' }, { approval: 'never', force: true });
  d.ask('rollback');
  expect([d.cluster.live, d.started.at(-1).scope.policy.force]).toEqual([{ a: '1' }, false]);
  expect(d.apply({ a: '4' }, { approval: 'never' }).plan).toBeDefined();
});

test('an update that does not render cannot relax approval', () => {
  const d = installed(['1'], always);
  d.apply({ a: 'broken' }, { approval: 'never' });
  expect(d.apply({ a: '2' }, { approval: 'never' }).plan).toBeDefined();
});

test("a held update's interval, sourceInterval and deletion rules are not in force", () => {
  const d = installed(['1'], { ...always, deletionProtection: true });
  d.apply({ a: '2' }, { interval: '1s', sourceInterval: '1s' });
  const before = d.started.length;
  d.wait(60_000);
  expect(d.started).toHaveLength(before);
  expect(d.ask('delete')).toMatchObject({ outcome: 'Refused', message: expect.stringContaining('deletionProtection') });
});

test("a held update's plugin makes nothing, and its predecessor is not cleaned up", () => {
  const using = (name) => ({ ...always, plugins: [{ kind: 'P', spec: { name } }] });
  const d = installed(['1'], using('old'));
  const { plan } = d.apply({ a: '2' }, using('new'));
  expect(d.cluster.pluginMade).toEqual(new Set(['old']));
  d.ask('reject', { plan: plan.id });
  expect([d.cluster.pluginMade, d.reasonOf('Available')]).toEqual([new Set(['old']), 'Available']);
});

test('reject drops a held plan, fails its update, and leaves the KfDef Available', () => {
  const d = installed(['1'], always);
  const update = d.update({ a: '2' }, always);
  const { plan } = d.settle();
  expect(d.ask('reject', { plan: 'another' })).toMatchObject({
    outcome: 'Refused',
    message: expect.stringContaining(plan.id),
  });
  expect(d.ask('reject', { plan: plan.id }).outcome).toBe('Done');
  expect([update().outcome, d.status.plan, d.reasonOf('Degraded'), d.cluster.live]).toEqual([
    'Failed',
    undefined,
    undefined,
    { a: '1' },
  ]);
  expect(d.ask('approve', { plan: plan.id }).outcome).toBe('Refused');
});

test('a refresh does not propose rejected objects again, but does propose others', () => {
  const d = installed(['1'], { ...always, sourceInterval: '1m' });
  d.cluster.sources['/repo'] = { a: '2' };
  d.ask('reject', { plan: d.wait(61_000).plan.id });
  expect(d.wait(200_000).plan).toBeUndefined();
  d.cluster.sources['/repo'] = { a: '3' };
  expect(d.wait(61_000).plan).toBeDefined();
});

test('a first install that is rejected leaves a KfDef that says so, and can be deleted', () => {
  const d = new Driver();
  d.ask('reject', { plan: d.apply({ a: '1' }, always).plan.id });
  expect(d.reasonOf('Degraded')).toBe('NoKfDef');
  expect([d.ask('delete').outcome, d.cluster.record]).toEqual(['Done', undefined]);
});

test('a plan that is approved during a suspension lands at the resume', () => {
  const d = installed(['1'], always);
  const { plan } = d.apply({ a: '2' }, always);
  d.ask('suspend');
  expect([d.ask('approve', { plan: plan.id }).outcome, d.cluster.live]).toEqual(['Done', { a: '1' }]);
  d.ask('resume');
  expect(d.cluster.live).toEqual({ a: '2' });
});

test('the status of a KfDef that is deleted during a hold has no plan', () => {
  const d = installed(['1'], always);
  d.apply({ a: '2' }, always);
  d.send('delete');
  expect([d.status.deletion, d.status.plan]).toEqual(['Deleting', undefined]);
  expect([d.settle().deletion, d.status.plan]).toEqual(['Deleted', undefined]);
});
