import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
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
