import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { kfkeep, projectRoot, run, sharedKubernetes, tempDir, uniqueName, until, writeRepo } from '../support/index.ts';

const example = join(projectRoot, 'examples/quickstart/kfdef.yaml');

/** The process and all that it started, by id. */
function familyOf(root: number): Map<number, string> {
  const rows = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8' })
    .trim()
    .split('\n')
    .map((row) => row.trim().split(/\s+/))
    .filter(([, , state]) => !state.startsWith('Z'));
  const family = new Map<number, string>();
  const add = (parent: number) => {
    for (const [pid, ppid, , ...args] of rows) {
      if (Number(pid) === parent) family.set(parent, args.join(' '));
      if (Number(ppid) === parent) add(Number(pid));
    }
  };
  add(root);
  return family;
}

const survivors = (family: Map<number, string>) => [...family].filter(([pid]) => familyOf(pid).has(pid));

async function up(args: string[], env, readyText = 'Ctrl-C') {
  const command = kfkeep(['up', ...args], { env });
  await until(() => (command.stdout() + command.stderr()).includes(readyText) || command.hasEnded());
  if (command.hasEnded()) throw new Error(`up ended early:\n${command.stderr()}`);
  return { command };
}

describe('a sandbox', () => {
  // The user's own settings, which a sandbox must neither use nor change.
  const own = join(writeRepo({ kubeconfig: 'not a kubeconfig' }), 'kubeconfig');
  const env = { XDG_STATE_HOME: join(tempDir(), "it's a long name ".repeat(6)) };
  const foreign = {
    ...env,
    KUBECONFIG: own,
    TEMPORAL_NAMESPACE: 'elsewhere',
    TEMPORAL_TLS: 'true',
    KFKEEP_CONTEXT: 'production',
    KFKEEP_LOG_LEVEL: 'error',
  };
  const printed = (command, name) => new RegExp(`export ${name}=.*`).exec(command.stdout())[0];
  const kubectl = (command, args) =>
    run('sh', ['-c', `${printed(command, 'KUBECONFIG')}; kubectl --cache-dir= ${args}`]);
  let first;

  test('takes the example to Available, and says how to reach it', async () => {
    ({ command: first } = await up(['-f', example], foreign));
    expect(first.stdout()).toMatch(/readiness is simulated/i);
    expect((await fetch(/http:\/\/127\.0\.0\.1:\d+/.exec(first.stdout())[0])).status).toBe(200);
    const replicas = await kubectl(first, "-n quickstart-team get deploy dashboard -o 'jsonpath={.spec.replicas}'");
    expect(replicas).toMatchObject({ code: 0, stdout: '2' });
    expect(readFileSync(own, 'utf8')).toBe('not a kubeconfig');
  });

  test('is found by commands in another terminal', async () => {
    const { stdout } = await kfkeep(['status', '-f', example, '-o', 'json'], { env });
    expect(JSON.parse(stdout).conditions).toContainEqual(
      expect.objectContaining({ type: 'Available', status: 'True' }),
    );
  });

  test('refuses a second one on the same state', async () => {
    const { code, stderr } = await kfkeep(['up'], { env });
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(`(process ${first.pid},`) });
  });

  test('leaves no process behind after Ctrl-C', async () => {
    const family = familyOf(first.pid);
    expect([...family.values()].join('\n')).toMatch(/kube-apiserver/);
    expect((await first.kill('SIGINT')).code).toBe(0);
    expect(survivors(family)).toEqual([]);
  });

  test('comes back with its addresses, workflows and objects, and leaves nothing even after SIGKILL', async () => {
    const { command: second } = await up([], env);
    expect(printed(second, 'TEMPORAL_ADDRESS')).toBe(printed(first, 'TEMPORAL_ADDRESS'));
    expect((await kfkeep(['list'], { env })).stdout).toContain('quickstart');
    expect((await kubectl(second, '-n quickstart-team get notebook first')).code).toBe(0);

    const family = familyOf(second.pid);
    await second.kill('SIGKILL');
    await until(() => survivors(family).length === 0);
    const { findRunningSandbox } = await import('../../sandbox/running.ts');
    process.env.XDG_STATE_HOME = env.XDG_STATE_HOME;
    expect(await findRunningSandbox()).toBeUndefined();
  });
});

describe('with --kubeconfig', () => {
  const env = { XDG_STATE_HOME: tempDir() };

  test('--once applies to that cluster, and exits', async () => {
    const { kubeconfig, api } = await sharedKubernetes();
    const namespace = uniqueName();
    const dir = writeRepo({
      'kustomization.yaml': { namespace, resources: ['settings.yaml'] },
      'settings.yaml': { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } },
    });
    const args = ['up', '--once', '--kubeconfig', kubeconfig, '-f', dir, '--name', namespace, '-n', namespace];
    const result = await kfkeep(args, { env });
    expect(result).toMatchObject({ code: 0, stdout: expect.not.stringContaining('simulated') });
    expect(await api.get(`/api/v1/namespaces/${namespace}/configmaps/settings`)).toBeDefined();
  });

  test('a process that dies takes the rest with it, and is named', async () => {
    const { command } = await up(['--kubeconfig', (await sharedKubernetes()).kubeconfig], env);
    const family = familyOf(command.pid);
    process.kill([...family].find(([, args]) => args.includes('main.js worker'))[0], 'SIGKILL');
    expect(await command).toMatchObject({ code: 1, stderr: expect.stringMatching(/worker was ended by SIGKILL/) });
    expect(survivors(family)).toEqual([]);
  });
});

test.each([
  [['--once'], /--once needs/],
  [['--kubernetes', 'latest'], /such as 1\.21/],
  [['--kubernetes', '1.21', '--kubeconfig', example], /cannot be used with/],
  [['--kubeconfig', 'missing'], /missing: no such file/],
  [['--kubeconfig', ''], /no such file/],
  [['--allow-local', 'missing'], /missing: no such file/],
  [['-f', 'missing.yaml'], /missing\.yaml: no such file/],
])('up %j is refused before anything starts', async (args, message) => {
  expect(await kfkeep(['up', ...args])).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

test('state in a newer format is left as it is', async () => {
  const dir = writeRepo({ 'kfkeep/sandbox/state.json': '{"format":2}' });
  const result = await kfkeep(['up'], { env: { XDG_STATE_HOME: dir } });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('has format 2') });
  expect(readFileSync(join(dir, 'kfkeep/sandbox/state.json'), 'utf8')).toBe('{"format":2}');
});
