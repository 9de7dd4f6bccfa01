import { availableParallelism } from 'node:os';

// Whole Kubeflows, long lives, upgrades, and faults that take a real timeout to show. `npm run test:long` runs them.
const longTests = [
  'kubeflow-*',
  'corpus-*',
  'long-life-*',
  'release-*',
  'changed-decision',
  'chaos',
  'stale-worker',
  'stuck',
  'fleet',
].map((name) => `**/${name}.test.ts`);

export default {
  roots: ['<rootDir>/test'],
  testMatch: process.env.LONG_TESTS ? longTests : ['**/*.test.ts', ...longTests.map((pattern) => `!${pattern}`)],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022', parser: { syntax: 'typescript' } } }] },
  globalSetup: '<rootDir>/test/support/global-setup.ts',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
  testEnvironment: '<rootDir>/test/support/environment.js',
  // Tests mostly wait for servers, which need cores of their own.
  maxWorkers: Math.min(4, Math.max(3, Math.floor(availableParallelism() / 2))),
  testTimeout: 120_000,
};
