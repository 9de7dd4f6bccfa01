import { inspect } from 'node:util';
import {
  filesIn,
  folderWith,
  newSources,
  problemOf,
  read,
  readPin,
  redirectTo,
  repo,
  selfSigned,
  serve,
  serveFile,
  serveProxy,
  sha256,
  tarballOf,
} from '../../support/sources.ts';

const files = { 'a.yaml': 'one' };
const tarball = tarballOf({ 'org-repo-1a2b3c/a.yaml': 'one' });

test('follows redirects, downloads once, and sees a change', async () => {
  const site = await serveFile(tarball);
  const request = repo(`${(await serve(redirectTo(site.url))).url}/org/repo/tarball/main`);
  const [cacheDir, hits] = [folderWith(), []];
  const sources = newSources({ cacheDir, onCacheLookup: (hit) => hits.push(hit) });
  const pin = await sources.resolve(request);
  expect(await sources.resolve(request)).toEqual(pin);
  expect(await newSources({ cacheDir }).resolve(request)).toEqual(pin);
  expect([site.downloads, hits]).toEqual([1, [false, true]]);

  site.body = tarballOf({ 'top/a.yaml': 'two' });
  expect(await read(sources, request)).toEqual({ 'a.yaml': 'two' });
  expect((await problemOf(readPin(newSources(), request, pin))).reason).toBe('SourceChanged');
  await site.close();
  expect(await readPin(sources, request, pin)).toEqual(files);
  expect((await problemOf(readPin(newSources(), request, pin))).type).toBe('pending');
});

test.each([
  [60_000, true],
  [0, false],
])('Last-Modified that is %d ms old is relied on: %s', async (ageMs, isReliedOn) => {
  const headers = { date: new Date(1e12).toUTCString(), 'last-modified': new Date(1e12 - ageMs).toUTCString() };
  const site = await serve((request, response) =>
    request.headers['if-modified-since']
      ? response.writeHead(304).end()
      : response.writeHead(200, headers).end(tarball),
  );
  const sources = newSources();
  expect(await sources.resolve(repo(site.url))).toEqual(await sources.resolve(repo(site.url)));
  expect('if-modified-since' in site.requests[1].headers).toBe(isReliedOn);
});

test('a redirect that moves to another file is not mistaken for no change', async () => {
  let latest = '/one';
  const site = await serve(({ url, headers }, response) => {
    if (url === '/') response.writeHead(302, { location: latest }).end();
    else if (headers['if-none-match']) response.writeHead(304).end();
    else response.writeHead(200, { etag: '"1"' }).end(tarballOf({ a: url }));
  });
  const sources = newSources();
  expect(await read(sources, repo(site.url))).toEqual({ a: '/one' });
  latest = '/two';
  expect(await read(sources, repo(site.url))).toEqual({ a: '/two' });
});

test('1,000 KfDefs share one download', async () => {
  const site = await serveFile(tarball);
  const sources = newSources();
  const requests = Array.from({ length: 1000 }, (_, n) => repo(site.url, { owner: `team/${n}` }));
  const results = await Promise.all(requests.map((request) => read(sources, request)));
  expect(results).toEqual(requests.map(() => files));
  expect(site.requests).toHaveLength(1);
});

test('a resolve never takes the answer to a request that was sent before it', async () => {
  const sources = newSources();
  let later: Promise<unknown>;
  const site = await serve((_request, response) => {
    response.end(site.requests.length > 1 ? tarballOf({ a: 'new' }) : tarball);
    later ??= read(sources, repo(site.url));
  });
  expect(await read(sources, repo(site.url))).toEqual(files);
  expect(await later).toEqual({ a: 'new' });
});

test('a shared download ends when its last caller cancels, and not before', async () => {
  let onRequest;
  const nextResponse = () => new Promise((resolve) => (onRequest = resolve));
  const site = await serve((_request, response) => onRequest(response));
  const sources = newSources();
  const [first, second] = [new AbortController(), new AbortController()];
  const [cancelled, kept] = [sources.resolve(repo(site.url), first.signal), read(sources, repo(site.url))];
  const response = await nextResponse();
  first.abort(new Error('cancelled'));
  await expect(cancelled).rejects.toThrow('cancelled');
  response.end(tarball);
  expect(await kept).toEqual(files);

  const alone = sources.resolve(repo(site.url), second.signal);
  const abandoned = await nextResponse();
  second.abort(new Error('cancelled'));
  await Promise.all([expect(alone).rejects.toThrow('cancelled'), new Promise((done) => abandoned.on('close', done))]);
});

test('sha256 is checked, and then spares the request', async () => {
  const site = await serveFile(tarball);
  const sources = newSources();
  const request = repo(site.url, { sha256: sha256(tarball).toUpperCase() });
  expect([await read(sources, request), await read(sources, request)]).toEqual([files, files]);
  expect(site.requests).toHaveLength(1);
  const { message } = await problemOf(sources.resolve({ ...request, sha256: sha256('other') }));
  expect(message).toContain(`repo "manifests": its sha256 is ${sha256(tarball)}, not ${sha256('other')}`);
});

const answer = (status, headers, body) => (_request, response) => response.writeHead(status, headers).end(body);
const begin = (then) => (_request, response) =>
  response.writeHead(200, { 'content-length': 900 }).write('x', () => then?.(response));

test.each([
  ['a 404', answer(404), 'failed', 'SourceNotFound', /answered 404/],
  ['a 401', answer(401), 'failed', 'SourceUnauthorized', /secretRef/],
  ['a 503', answer(503), 'pending', 'SourceUnavailable', /answered 503/],
  ['a sign-in page', answer(200, {}, '\n<!DOCTYPE html><p>Sign in'), 'failed', 'InvalidArchive', /web page/],
  ['an empty body', answer(200), 'failed', 'InvalidArchive', /empty/],
  ['a redirect loop', answer(302, { location: '/' }), 'failed', 'FetchFailed', /more than 10 times/],
  ['a redirect to a file', answer(302, { location: 'file:///absent' }), 'failed', 'FetchFailed', /not an http/],
  ['a broken connection', begin((response) => response.destroy()), 'pending', 'SourceUnavailable', /broke off/],
  ['a declared size', answer(200, { 'content-length': 1001 }), 'failed', 'SourceTooLarge', /1000 bytes/],
  ['an undeclared size', answer(200, {}, Buffer.alloc(1001)), 'failed', 'SourceTooLarge', /1000 bytes/],
])('%s names the repo and the cause', async (_name, handler, type, reason, cause) => {
  const sources = newSources({ limits: { downloadBytes: 1000 } });
  const problem = await problemOf(sources.resolve(repo((await serve(handler)).url)));
  expect(problem).toEqual({ type, reason, message: expect.stringMatching(cause) });
  expect(problem.message).toMatch(/^repo "manifests": /);
});

test('silence, a stall and a slow download are pending', async () => {
  const causeOf = async (handler, limits) => {
    const { type, message } = await problemOf(newSources({ limits }).resolve(repo((await serve(handler)).url)));
    return `${type} ${message}`;
  };
  const causes = [
    causeOf(() => {}, { stallMs: 100 }),
    causeOf(begin(), { stallMs: 100 }),
    causeOf(begin(), { fetchMs: 100 }),
  ];
  const expected = [/^pending .*stalled/, /^pending .*stalled/, /^pending .*took more than/];
  expect(await Promise.all(causes)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test('passes on Retry-After', async () => {
  const waitFor = async (status, headers) =>
    (await problemOf(newSources().resolve(repo((await serve(answer(status, headers))).url)))).retryAfterMs;
  expect(await waitFor(429, { 'retry-after': '7' })).toBe(7000);
  expect(await waitFor(503, { 'retry-after': new Date(Date.now() + 1e9).toUTCString() })).toBe(3_600_000);
  expect(await waitFor(403, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '1' })).toBe(0);
});

test.each([
  [{ bearerToken: 'marker-1\n' }, 'Bearer marker-1'],
  [{ username: 'me', password: 'marker-2' }, `Basic ${btoa('me:marker-2')}`],
])('credentials stay with their host, and off the disk (%#)', async (credentials, header) => {
  const other = await serveFile(tarball);
  const home = await serve((request, response) =>
    response.writeHead(302, { location: request.url === '/' ? '/moved' : other.url }).end(),
  );
  const cacheDir = folderWith();
  expect(await read(newSources({ cacheDir }), repo(home.url, { credentials }))).toEqual(files);
  const sent = [...home.requests, ...other.requests].map((request) => request.headers.authorization);
  expect(sent).toEqual([header, header, undefined]);
  expect(JSON.stringify(filesIn(cacheDir))).not.toMatch(/marker/);
});

test('no error holds a credential, even if the server echoes it', async () => {
  const site = await serve((request, response) => {
    const echo = request.headers.authorization?.split(' ')[1];
    if (request.url.startsWith('/?')) response.writeHead(302, { location: `/login/${echo}` }).end();
    else response.writeHead(403, echo).end(echo);
  });
  const requests = [
    repo(`${site.url}/?signature=marker`, { credentials: { bearerToken: 'marker' } }),
    repo(`${site.url}/a?signature=marker`),
    repo(site.url, { credentials: { bearerToken: 'marker\nmarker' } }),
    repo(`http://me:marker@${site.host}/`),
  ];
  for (const request of requests) {
    const error = await newSources()
      .resolve(request)
      .catch((thrown) => thrown);
    expect(error.problem.type).toBe('failed');
    expect(inspect(error, { depth: 9 })).not.toContain('marker');
  }
  const { message } = await problemOf(newSources().resolveRemote(`http://me:marker@${site.host}/a.yaml`, 'team/a'));
  expect(message).toBe(
    `remote resource "${site.url}/a.yaml": it holds a password: remove it, and name a Secret in secretRef`,
  );
});

test('the allowed hosts hold for redirects and remote resources', async () => {
  const other = await serveFile(tarball);
  const home = await serve(redirectTo(other.url));
  const sources = newSources({ allowHosts: [home.host] });
  for (const uri of [other.url, home.url, `${other.url}/r.git`, `${home.url}/r.git`, `ssh://${other.host}/r`]) {
    expect((await problemOf(sources.resolve(repo(uri)))).message).toContain(`${other.host} is not among`);
  }
  expect((await problemOf(sources.resolveRemote(`${home.url}/a.yaml`, 'team/a'))).reason).toBe('SourceNotAllowed');
  expect(other.requests).toEqual([]);
  expect(await read(newSources({ allowHosts: ['127.0.0.1'] }), repo(home.url))).toEqual(files);
});

test('a private authority is trusted only when it is named, and never leads to plain http', async () => {
  const tls = selfSigned();
  const site = await serveFile(tarball, tls);
  expect(await problemOf(newSources().resolve(repo(site.url)))).toMatchObject({
    type: 'failed',
    reason: 'SourceUntrusted',
  });
  expect(await read(newSources(), repo(site.url, { credentials: { 'ca.crt': tls.cert } }))).toEqual(files);
  process.env.SSL_CERT_FILE = `${folderWith({ ca: tls.cert })}/ca`;
  expect(await read(newSources(), repo(site.url))).toEqual(files);
  const downgrade = await serve(redirectTo((await serveFile(tarball)).url), tls);
  expect((await problemOf(newSources().resolve(repo(downgrade.url)))).message).toMatch(/to plain http/);
});

test('goes through the proxy, unless NO_PROXY says otherwise', async () => {
  const tls = selfSigned();
  const [secure, plain, proxy] = [await serveFile(tarball, tls), await serveFile(tarball), await serveProxy()];
  Object.assign(process.env, {
    HTTPS_PROXY: proxy.url,
    http_proxy: proxy.host,
    NO_PROXY: '10.0.0.0/8,.test,127.0.0.1:1',
  });
  const request = repo(secure.url, { credentials: { 'ca.crt': tls.cert } });
  expect([await read(newSources(), request), await read(newSources(), repo(plain.url))]).toEqual([files, files]);
  for (const exemption of ['*', 'a.test, 127.0.0.1', '127.0.0.0/8', secure.host]) {
    process.env.NO_PROXY = exemption;
    expect(await read(newSources(), request)).toEqual(files);
  }
  expect(proxy.seen).toEqual([secure.host, `${plain.url}/`]);
});
