import { availableParallelism } from 'node:os';

// Whole Kubeflow installs, long lives and upgrades from a release, which would take `npm test` past ten minutes on two cores.
const longTests = ['kubeflow-install', 'kubeflow-kfctl', 'long-life-*', 'release-*'].map(
  (name) => `**/${name}.test.ts`,
);

export default {
  roots: ['<rootDir>/test'],
  testMatch: process.env.LONG_TESTS ? longTests : ['**/*.test.ts', ...longTests.map((pattern) => `!${pattern}`)],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022', parser: { syntax: 'typescript' } } }] },
  globalSetup: '<rootDir>/test/support/global-setup.ts',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
  testEnvironment: '<rootDir>/test/support/environment.js',
  // Tests mostly wait for servers, which need cores of their own.
  maxWorkers: Math.min(4, Math.max(2, Math.floor(availableParallelism() / 2))),
  testTimeout: 120_000,
};
