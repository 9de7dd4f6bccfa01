import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CommandError } from './errors.ts';

/** Marks the files that a later build may replace or remove. */
const header = '# Written by kfkeep build, which will replace or remove this file.\n';

/** Makes `directory` hold the tree. It touches no file that an earlier build did not write. */
export function writeTree(directory: string, files: Map<string, string>): void {
  const earlier = new Set(existsSync(directory) ? filesWrittenEarlier(directory) : []);
  const statOf = (path: string): ReturnType<typeof lstatSync> =>
    lstatSync(join(directory, path), { throwIfNoEntry: false });
  for (const path of files.keys()) {
    const blocked = dirname(path) !== '.' && statOf(dirname(path))?.isDirectory() === false;
    if (blocked || (!earlier.has(path) && statOf(path))) {
      const inTheWay = join(directory, blocked ? dirname(path) : path);
      throw new CommandError(
        `${inTheWay} was not written by kfkeep build, so nothing was written: choose another --out`,
        2,
      );
    }
  }
  for (const [path, text] of files) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), header + text, { mode: path.includes('/secret_') ? 0o600 : 0o666 });
  }
  for (const path of earlier) {
    if (files.has(path)) continue;
    rmSync(join(directory, path));
    const parent = dirname(join(directory, path));
    if (readdirSync(parent).length === 0) rmdirSync(parent);
  }
}

function filesWrittenEarlier(directory: string): string[] {
  const isOurs = (path: string): boolean =>
    path.endsWith('.yaml') &&
    lstatSync(join(directory, path)).isFile() &&
    readFileSync(join(directory, path), 'utf8').startsWith(header.trimEnd());
  return readdirSync(directory, { withFileTypes: true }).flatMap((entry) => {
    if (!entry.isDirectory()) return [entry.name].filter(isOurs);
    // A directory with a KfDef is the top of another tree.
    if (entry.name.startsWith('.') || existsSync(join(directory, entry.name, 'kfdef.yaml'))) return [];
    return readdirSync(join(directory, entry.name))
      .map((name) => `${entry.name}/${name}`)
      .filter(isOurs);
  });
}
