import { create } from 'tar';
import { writeRepo } from '../../support/files.ts';
import { serveFiles } from '../../support/mirrors.ts';
import { configMap, kfDefFor, newRenderer, problemOf } from '../../support/render.ts';

const archiveOf = (files): Buffer =>
  create({ cwd: writeRepo(files), gzip: true, sync: true, prefix: 'wrapper' }, ['.']).read()!;
const kfDefWith = (fields) => kfDefFor(writeRepo({ 'app/kustomization.yaml': fields }), [{}]);
const allowHosts = ['127.0.0.1'];

async function mirrored(files) {
  const { url, requests } = await serveFiles({ '/v1.tar.gz': archiveOf(files) });
  return {
    requests,
    ...newRenderer({ allowHosts, mirrors: { 'https://github.com/org/repo': `${url}/{ref}.tar.gz` } }),
  };
}

test.each([
  'github.com/org/repo/deploy/prod?ref=v1',
  'https://github.com/org/repo/deploy/prod?ref=v1',
  'https://github.com/org/repo//deploy/prod?ref=v1',
])('the remote base %s is fetched by kfkeep', async (reference) => {
  const { renderAll, requests } = await mirrored({
    'deploy/prod/kustomization.yaml': { resources: ['../../a.yaml'] },
    'a.yaml': configMap('a'),
  });
  const { app } = await renderAll(kfDefWith({ resources: [reference], namePrefix: 'my-' }));
  expect(app!.objects).toEqual([configMap('my-a')]);
  expect(Object.keys(app!.remotes)).toEqual([reference]);
  expect(requests).toEqual(['/v1.tar.gz']);
});

test.each(['../../../app/kustomization.yaml', '/some/file'])('a remote base does not reach %s', async (path) => {
  const { renderAll } = await mirrored({ 'deploy/kustomization.yaml': { resources: [path] } });
  const { reason, message } = await problemOf(
    renderAll(kfDefWith({ resources: ['github.com/org/repo/deploy?ref=v1'] })),
  );
  expect(reason).toBe('OutsideRepo');
  expect(message).toContain('https://github.com/org/repo//deploy/kustomization.yaml');
});

test('a remote file stays as it was pinned, until it is resolved afresh', async () => {
  const files = { '/a.yaml': JSON.stringify(configMap('a', { version: '1' })) };
  const { url, requests } = await serveFiles(files);
  const kfDef = kfDefWith({ resources: [`${url}/a.yaml`] });
  const { renderAll } = newRenderer({ allowHosts });
  const { remotes } = (await renderAll(kfDef)).app!;

  files['/a.yaml'] = JSON.stringify(configMap('a', { version: '2' }));
  expect((await renderAll(kfDef, { remotes })).app!.objects[0]!.data).toEqual({ version: '1' });
  expect(requests).toHaveLength(1);
  expect((await renderAll(kfDef)).app!.objects[0]!.data).toEqual({ version: '2' });
  expect((await problemOf(newRenderer({ allowHosts }).renderAll(kfDef, { remotes }))).reason).toBe('SourceChanged');
});

test("a generator's file and a patch may be URLs, and obey the allowed hosts", async () => {
  const { url, requests } = await serveFiles({
    '/settings.json': '{}',
    '/patch.yaml': JSON.stringify(configMap('g', { patched: 'yes' })),
  });
  const kfDef = kfDefWith({
    configMapGenerator: [{ name: 'g', files: [`${url}/settings.json`] }],
    patches: [{ path: `${url}/patch.yaml` }],
  });
  expect((await problemOf(newRenderer({ allowHosts: ['other.example'] }).renderAll(kfDef))).reason).toBe(
    'SourceNotAllowed',
  );
  expect(requests).toEqual([]);
  const { app } = await newRenderer({ allowHosts }).renderAll(kfDef);
  expect(app!.objects[0]!.data).toEqual({ 'settings.json': '{}', patched: 'yes' });
  expect(requests.sort()).toEqual(['/patch.yaml', '/settings.json']);
});
