import { jest } from '@jest/globals';
import { TokenBucket } from '../../../engine/sources/token-bucket.ts';

test('a burst passes at once, a steady stream is spaced out, and no wait is over a second', () => {
  const now = jest.spyOn(performance, 'now').mockReturnValue(50_000);
  const bucket = new TokenBucket(100, 1000);
  bucket.spend(1000);
  expect(bucket.waitMs).toBe(0);
  bucket.spend(20);
  expect(bucket.waitMs).toBe(200);
  bucket.spend(1e6);
  expect(bucket.waitMs).toBe(1000);
  now.mockReturnValue(51_000);
  expect(bucket.waitMs).toBe(0);
});
