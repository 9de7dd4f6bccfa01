import fs from 'node:fs';
import path from 'node:path';
import { LRUCache } from 'lru-cache';
import { failed, messageOf, pending, ProblemError } from '../../kfdef/problem.ts';
import { Pacer } from '../objects/pacer.ts';
import type { Cache } from './cache.ts';
import { codeOf, privateFile, privateFolder, readChunks, writeAll } from './disk.ts';
import { Quota, type FetchLimits } from './limits.ts';
import { TreeScanner, type Tree } from './tree.ts';

const maxAttempts = 3;
const concurrentChangeCodes = ['ENOENT', 'ENOTDIR', 'EISDIR', 'ELOOP'];

/** Copies local directories into the cache, so that later edits cannot change what was pinned. */
export class Snapshots {
  private readonly folders = new LRUCache<string, { scanner: TreeScanner; last: Tree }>({
    maxSize: 250_000,
    sizeCalculation: ({ last }) => last.entries.size,
  });

  constructor(
    private readonly cache: Cache,
    private readonly limits: FetchLimits,
  ) {}

  /** @param folder a path with no symlinks in it */
  async take(folder: string, signal: AbortSignal): Promise<{ tree: Tree; hit: boolean }> {
    const { scanner = new TreeScanner(folder), last } = this.folders.get(folder) ?? {};
    const skips = (name: string, file: string): boolean => name === '.git' || file === this.cache.folder;
    for (let attempt = 1; attempt <= maxAttempts; attempt++) {
      try {
        const tree = await scanner.scan({ skips, quota: new Quota(this.limits) }, signal);
        const hit = (await this.cache.getTree(tree.digest)) !== undefined;
        // If the first copy comes out wrong, the snapshot that it was linked to may be damaged.
        const previous = attempt === 1 && last?.digest !== tree.digest ? last : undefined;
        if (hit || (await this.copy(folder, tree, previous, signal))) {
          this.folders.set(folder, { scanner, last: tree });
          return { tree, hit };
        }
      } catch (error) {
        if (codeOf(error) === 'EACCES') {
          throw new ProblemError(failed('SourceUnreadable', `${messageOf(error)}; let the worker's user read it`));
        }
        if (!concurrentChangeCodes.includes(codeOf(error))) throw error;
      }
    }
    throw new ProblemError(pending('SourceUnavailable', `${folder} keeps changing while it is being read`));
  }

  /** False if the copy differs from the scanned tree. Unchanged files are hard links into the `previous` snapshot. */
  private copy(folder: string, tree: Tree, previous: Tree | undefined, signal: AbortSignal): Promise<boolean> {
    return this.cache.withScratch(async (scratch) => {
      const pacer = new Pacer(signal);
      const top = path.join(scratch, 'tree');
      const previousTop = previous && this.cache.treePath(previous.digest);
      for (const [name, entry] of tree.entries) {
        const target = `${top}/${name}`;
        if (entry.type === 'folder') fs.mkdirSync(target, privateFolder.mode);
        else if (entry.type === 'link') fs.symlinkSync(entry.target, target);
        else {
          const earlier = previous?.entries.get(name);
          const isSame = earlier?.type === 'file' && earlier.hash === entry.hash;
          if (!isSame || !tryLink(`${previousTop}/${name}`, target)) await copyFile(`${folder}/${name}`, target, pacer);
        }
        if (pacer.shouldYield) await pacer.yield();
      }
      return (await this.cache.putTree(top, signal, tree.digest)).digest === tree.digest;
    });
  }
}

function tryLink(existing: string, link: string): boolean {
  try {
    fs.linkSync(existing, link);
    return true;
  } catch {
    return false;
  }
}

async function copyFile(from: string, to: string, pacer: Pacer): Promise<void> {
  const descriptor = fs.openSync(to, 'wx', privateFile);
  try {
    await readChunks(from, pacer, (chunk) => writeAll(descriptor, chunk));
  } finally {
    fs.closeSync(descriptor);
  }
}
