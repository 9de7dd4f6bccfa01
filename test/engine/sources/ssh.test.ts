import fs from 'node:fs';
import { filesIn, folderWith, gitRepoWith, newSources, problemOf, read, repo } from '../../support/sources.ts';

const credentials = { identity: 'BEGIN\r\nmarker-key\r\nEND', known_hosts: 'host key' };

/** Puts a stand-in for ssh on PATH. It records what it was given, and runs git's remote command here. */
function standIn(ending = 'eval "git ${last#git-}"') {
  const record = folderWith();
  const script = `#!/bin/sh
    for last; do
      case $last in
        IdentityFile=*) cp -p "\${last#*=}" ${record}/identity ;;
        UserKnownHostsFile=*) cp "\${last#*=}" ${record}/known_hosts ;;
      esac
    done
    echo "$@" > ${record}/arguments
    env > ${record}/environment
    [ -n "$SSH_ASKPASS" ] && "$SSH_ASKPASS" > ${record}/passphrase
    unset GIT_DIR
    ${ending}`;
  const bin = folderWith({ ssh: script });
  fs.chmodSync(`${bin}/ssh`, 0o700);
  process.env.PATH = `${bin}:${process.env.PATH}`;
  return record;
}

test("ssh gets the Secret's key and known hosts, and nothing of the worker's", async () => {
  const { folder } = gitRepoWith({ a: 'a' });
  const [record, cacheDir] = [standIn(), folderWith()];
  Object.assign(process.env, { SSH_AUTH_SOCK: '/worker-only', CLOUD_TOKEN: 'worker-only' });
  const sources = newSources({ cacheDir });
  expect(await read(sources, repo(`git@127.0.0.1:${folder}`, { credentials }))).toEqual({ a: 'a' });
  const given = filesIn(record);
  expect(given).toMatchObject({ identity: 'BEGIN\nmarker-key\nEND\n', known_hosts: 'host key' });
  expect(given.arguments).toMatch(/^-F \/dev\/null .*StrictHostKeyChecking=yes.*BatchMode=yes/);
  expect(given.arguments + given.environment).not.toMatch(/worker-only|marker/);
  expect(fs.statSync(`${record}/identity`).mode & 0o777).toBe(0o600);

  const locked = { ...credentials, password: `it's "$marker"\n` };
  expect(await read(sources, repo(`ssh://git@127.0.0.1${folder}`, { credentials: locked }))).toEqual({ a: 'a' });
  expect(filesIn(record).passphrase).toBe(locked.password);
  expect(JSON.stringify(filesIn(cacheDir))).not.toContain('marker');
});

test("a user's own command may use the user's own agent", async () => {
  const { folder } = gitRepoWith({ a: 'a' });
  const record = standIn();
  process.env.SSH_AUTH_SOCK = '/own-agent';
  expect(await read(newSources({ allowLocal: 'any' }), repo(`git@127.0.0.1:${folder}`))).toEqual({ a: 'a' });
  expect(filesIn(record).environment).toContain('SSH_AUTH_SOCK=/own-agent');
});

test.each([
  ['Permission denied (publickey).', 'failed', 'SourceUnauthorized'],
  ['Host key verification failed.', 'failed', 'SourceUntrusted'],
  ['ssh: connect to host port 22: Connection refused', 'pending', 'SourceUnavailable'],
])('"%s" is %s, and the key stays out of the message', async (complaint, type, reason) => {
  standIn(`echo '${complaint}' >&2; cat identity >&2; exit 255`);
  const problem = await problemOf(newSources().resolve(repo('git@127.0.0.1:org/repo', { credentials })));
  expect(problem).toEqual({ type, reason, message: expect.stringContaining(complaint) });
  expect(problem.message).not.toContain('marker');
});
