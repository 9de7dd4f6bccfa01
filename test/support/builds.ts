import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './commands.ts';
import { projectRoot, tempDir } from './files.ts';

/** Copies today's build with a change to its workflow code, and returns the path of the copy's CLI. */
export function changedBuild(pattern: string | RegExp, replacement: string): string {
  const dir = tempDir('build');
  for (const path of ['dist', 'package.json']) cpSync(join(projectRoot, path), join(dir, path), { recursive: true });
  symlinkSync(join(projectRoot, 'node_modules'), join(dir, 'node_modules'));
  const bundle = join(dir, 'dist/workflow-bundle.js');
  const code = readFileSync(bundle, 'utf8');
  const changed = code.replace(pattern, replacement);
  if (changed === code) throw new Error(`The workflow bundle has no ${String(pattern)}`);
  writeFileSync(bundle, changed);
  return join(dir, 'dist/cli/main.js');
}

/** The commit of release 0.1.0. */
export const releasedCommit = 'b5148a7';

/** False in a shallow clone, and in a copy of the files alone. */
export function hasCommit(commit: string): boolean {
  return spawnSync('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: projectRoot }).status === 0;
}

/** Builds a commit from git history with today's dependencies, and returns the build's directory. */
export async function buildOf(commit: string): Promise<string> {
  const dir = tempDir('release');
  symlinkSync(join(projectRoot, 'node_modules'), join(dir, 'node_modules'));
  const archive = join(dir, 'source.tar');
  for (const [cwd, program, ...args] of [
    [projectRoot, 'git', 'archive', '--output', archive, commit],
    [dir, 'tar', '-xf', archive],
    [dir, process.execPath, 'scripts/build.js'],
  ]) {
    const { code, stdout, stderr } = await run(program, args, { cwd });
    if (code !== 0) throw new Error(`Cannot build ${commit}: ${program} failed:\n${stdout}${stderr}`);
  }
  return dir;
}
