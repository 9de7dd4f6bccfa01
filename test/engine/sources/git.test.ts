import { randomBytes } from 'node:crypto';
import {
  folderWith,
  gitBackend,
  gitRepoWith,
  newSources,
  problemOf,
  read,
  readPin,
  redirectTo,
  repo,
  selfSigned,
  serve,
  serveProxy,
} from '../../support/sources.ts';

async function hosted(files, options) {
  const origin = gitRepoWith(files);
  const site = await serve(gitBackend(origin.parent, options));
  return { ...origin, site, url: `${site.url}/org/repo.git` };
}

test('resolves a branch, a tag and a commit, whole or abbreviated', async () => {
  const { url, git, commit, first } = await hosted({ 'app/a': 'one' });
  git('tag', '-am', 'Release', 'v1');
  git('branch', 'old/main');
  const second = commit({ 'app/a': 'two' });
  const sources = newSources();
  const refs = { '': second, main: second, 'old/main': first, v1: first, [first]: first, [first.slice(0, 8)]: first };
  for (const [ref, expected] of Object.entries(refs)) {
    const request = repo(`git::${url}//app?ref=${ref}`);
    const pin = await sources.resolve(request);
    expect(pin.commit).toBe(expected);
    expect(await readPin(sources, request, pin)).toEqual({ a: expected === first ? 'one' : 'two' });
  }
});

test.each([2, 0])(
  'a cold worker gets the pinned commit after the branch moved (protocol %d)',
  async (protocolVersion) => {
    const { url, git, commit } = await hosted({ a: 'one' }, { protocolVersion });
    const pin = await newSources().resolve(repo(url));
    commit({ a: 'two' });
    expect(await readPin(newSources(), repo(url), pin)).toEqual({ a: 'one' });

    git('checkout', '-q', '--orphan', 'rewritten');
    commit({});
    git('branch', '-qD', 'main');
    git('reflog', 'expire', '--expire=now', '--all');
    git('gc', '-q', '--prune=now');
    expect((await problemOf(readPin(newSources(), repo(url), pin))).reason).toBe('SourceChanged');
  },
);

test('an unmoved branch is not fetched again, and a known commit needs no server', async () => {
  const { url, site, first } = await hosted({ a: 'one' });
  const hits = [];
  const sources = newSources({ onCacheLookup: (hit) => hits.push(hit) });
  const pin = await sources.resolve(repo(url));
  expect(await sources.resolve(repo(url))).toEqual(pin);
  await site.close();
  expect(await sources.resolve(repo(`${url}?ref=${first}`))).toEqual(pin);
  expect(hits).toEqual([false, true, true]);
  expect((await problemOf(sources.resolve(repo(url)))).type).toBe('pending');
});

test("gives the files as committed, whatever the repo's attributes and the worker's git settings say", async () => {
  const files = { '.gitattributes': 'a export-ignore\nb export-subst eol=crlf\n', a: 'a', b: '$Format:%H$\n' };
  const { folder } = gitRepoWith({ ...files, in: { link: 'a' }, out: { link: '../size' } });
  const home = folderWith({ '.gitconfig': 'not valid [' });
  Object.assign(process.env, { HOME: home, GIT_CONFIG_GLOBAL: `${home}/.gitconfig` });
  expect(await read(newSources({ allowLocal: [folder] }), repo(`git::file://${folder}`))).toEqual({
    ...files,
    in: 'a',
  });
});

test('names what is missing, and what is too large', async () => {
  const { url, site } = await hosted({ a: randomBytes(5000) });
  const causeOf = async (uri, limits) => {
    const { reason, message } = await problemOf(newSources({ limits }).resolve(repo(uri)));
    return `${reason} ${message}`;
  };
  expect(await causeOf(`${url}?ref=nope`)).toMatch(/^SourceNotFound repo "manifests".*no branch or tag "nope"/);
  expect(await causeOf(`${url}?ref=${'a'.repeat(40)}`)).toMatch(/^SourceNotFound .*no commit a{40}/);
  expect(await causeOf(`${url}//nope`)).toMatch(/^SourceNotFound .*no folder "nope"/);
  expect(await causeOf(`${site.url}/nope.git`)).toMatch(/^SourceNotFound .*404/);
  expect(await causeOf(url, { downloadBytes: 4000 })).toMatch(/^SourceTooLarge .*download/);
  expect(await causeOf(url, { unpackedBytes: 4000 })).toMatch(/^SourceTooLarge .*files/);
  const signIn = await serve((_request, response) => response.end('<html>'));
  expect(await causeOf(`${signIn.url}/r.git`)).toMatch(/sign-in page/);
  process.env.PATH = folderWith();
  expect(await causeOf(`ssh://${site.host}/r`)).toMatch(/^InvalidCredentials .*identity and known_hosts/);
  const local = newSources({ allowLocal: 'any' }).resolve(repo(`git::${folderWith()}`));
  expect((await problemOf(local)).reason).toBe('GitMissing');
});

test('a server that fails or stalls in the middle is pending, and git is stopped', async () => {
  const backend = gitBackend(gitRepoWith({ a: 'a' }).parent);
  const withPosts = async (handler, limits) => {
    const site = await serve((request, response) => (request.method === 'GET' ? backend : handler)(request, response));
    return problemOf(newSources({ limits }).resolve(repo(`${site.url}/org/repo.git`)));
  };
  const failing = await withPosts((_request, response) => response.writeHead(502).end());
  expect(failing).toMatchObject({ type: 'pending', message: expect.stringContaining('502') });
  let hangUp: Promise<unknown>;
  const hang = (request) => (hangUp = new Promise((resolve) => request.resume().socket.on('close', resolve)));
  expect(await withPosts(hang, { stallMs: 700 })).toMatchObject({
    type: 'pending',
    message: expect.stringContaining('stalled'),
  });
  await hangUp;
});

test('takes credentials, a private authority and a proxy, and follows a redirect without the credentials', async () => {
  const tls = selfSigned();
  const backend = gitBackend(gitRepoWith({ a: 'a' }).parent);
  const guard = (request, response) =>
    request.headers.authorization === `Basic ${btoa('me:marker')}`
      ? backend(request, response)
      : response.writeHead(401).end();
  const [site, proxy] = [await serve(guard, tls), await serveProxy()];
  const credentials = { username: 'me', password: 'marker', 'ca.crt': tls.cert };
  const request = repo(`${site.url}/org/repo.git`, { credentials });
  process.env.HTTPS_PROXY = proxy.url;
  const sources = newSources();
  expect(await read(sources, request)).toEqual({ a: 'a' });
  expect(proxy.seen).toHaveLength(new Set(site.requests.map(({ socket }) => socket)).size);
  const wrong = sources.resolve({ ...request, credentials: { ...credentials, password: 'wrong' } });
  expect((await problemOf(wrong)).reason).toBe('SourceUnauthorized');

  const other = await serve(backend, tls);
  const moved = await serve(redirectTo(other.url), tls);
  expect(await read(sources, { ...request, uri: `${moved.url}/org/repo.git` })).toEqual({ a: 'a' });
  expect(other.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
});
