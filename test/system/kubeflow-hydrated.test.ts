import { join } from 'node:path';
import { privateKubernetes, projectRoot, run, startWorker, tempDir } from '../support/index.ts';
import { managedObjects, objectsIn, succeed } from '../support/kubeflow.ts';
import { shortfalls } from '../support/shortfalls.js';

let kubernetes, worker, tree, built;

beforeAll(async () => {
  kubernetes = await privateKubernetes();
  worker = await startWorker({ kubernetes });
  tree = join(tempDir(), 'rendered');
  const build = ['build', '-f', join(projectRoot, 'examples/quickstart/kfdef.yaml')];
  const [printed] = await Promise.all([succeed(worker, ...build), succeed(worker, ...build, '--out', tree)]);
  built = objectsIn(printed);
  expect(built.map(({ kind }) => kind)).toEqual(expect.arrayContaining(['Namespace', 'Deployment', 'Notebook']));
}, 300_000);

test('kfkeep apply installs the tree that build --out writes', async () => {
  const file = join(tree, 'kfdef.yaml');
  await succeed(worker, 'apply', '-f', file);
  expect(shortfalls(built, await managedObjects(kubernetes), 'quickstart')).toEqual([]);
  await succeed(worker, 'delete', '-f', file, '--delete-data');
  expect(await managedObjects(kubernetes)).toEqual([]);
}, 300_000);

test('so does kubectl apply -k', async () => {
  const access = ['--kubeconfig', kubernetes.kubeconfig, '--cache-dir', tempDir()];
  const kubectl = (...args) => run('kubectl', [...access, ...args]);
  // kubectl cannot apply a resource in the same round as its CRD.
  await kubectl('apply', '-k', tree);
  await kubectl('wait', 'crd', '--all', '--for', 'condition=Established');
  expect(await kubectl('apply', '-k', tree)).toMatchObject({ code: 0, stderr: '' });
  const { items } = JSON.parse((await kubectl('get', '-k', tree, '-o', 'json')).stdout);
  expect(shortfalls(built, items, 'quickstart')).toEqual([]);
}, 300_000);
