import { jest } from '@jest/globals';
import { Budget } from '../../../engine/sources/budget.ts';

test('a burst passes at once, a steady stream is spaced out, and no wait is over a second', () => {
  const now = jest.spyOn(performance, 'now').mockReturnValue(50_000);
  const budget = new Budget(100, 1000);
  budget.spend(1000);
  expect(budget.waitMs).toBe(0);
  budget.spend(20);
  expect(budget.waitMs).toBe(200);
  budget.spend(1e6);
  expect(budget.waitMs).toBe(1000);
  now.mockReturnValue(51_000);
  expect(budget.waitMs).toBe(0);
});
