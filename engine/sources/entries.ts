import fs from 'node:fs';
import path from 'node:path';
import { sha256 } from '../objects/digest.ts';
import { Pacer } from '../objects/pacer.ts';
import { codeOf, isDiskFull, namesIn, privateFile, privateFolder, remove } from './disk.ts';
import { SingleFlight } from './single-flight.ts';
import type { Workspace } from './workspace.ts';

const recountMs = 60_000;

/**
 * The cache's bookkeeping: sizes, owners and LRU eviction. An entry is a folder with `content`, which appears by one
 * rename, a `size` file, and a claim file for each KfDef that has used it. The folder's mtime is its last use.
 */
export class Entries {
  private readonly holds = new Map<string, number>();
  private readonly released = new Set<string>();
  private readonly evictions = new SingleFlight<void>();
  private bytes = 0;
  private countedAt = -Infinity;

  constructor(
    private readonly folder: string,
    private readonly workspace: Workspace,
    private readonly maxBytes: number,
  ) {}

  contentPath(id: string): string {
    return path.join(this.folder, id, 'content');
  }

  /** Keeps an entry, even one that is not there yet, from eviction during `work`. */
  async hold<T>(id: string, work: () => Promise<T>): Promise<T> {
    if (!this.holds.has(id)) this.workspace.lock(id);
    this.holds.set(id, (this.holds.get(id) ?? 0) + 1);
    try {
      return await work();
    } finally {
      const left = (this.holds.get(id) ?? 1) - 1;
      if (left > 0) this.holds.set(id, left);
      else {
        this.holds.delete(id);
        this.workspace.unlock(id);
        if (this.released.delete(id)) await this.dropIfUnclaimed(id);
      }
    }
  }

  /** Moves a finished file or folder in, in place of any earlier content, and makes room for it. */
  async put(id: string, finished: string, bytes: number): Promise<void> {
    await this.hold(id, async () => {
      const content = this.contentPath(id);
      fs.mkdirSync(path.dirname(content), privateFolder);
      await this.moveOut(path.join(this.folder, id, 'size'));
      fs.writeFileSync(path.join(this.folder, id, 'size'), String(bytes), { mode: privateFile });
      const removal = this.moveOut(content);
      try {
        fs.renameSync(finished, content);
      } catch (error) {
        // Another process has just stored the same.
        if (!['ENOTEMPTY', 'EEXIST'].includes(codeOf(error))) throw error;
      } finally {
        await removal;
      }
      this.bytes += bytes;
      if (this.bytes > this.maxBytes || performance.now() - this.countedAt > recountMs) {
        // Evicting to 90% of the cap spares the next few entries a recount.
        await this.evictions.fresh('cap', () =>
          this.evict((bytes) => (bytes > this.maxBytes ? this.maxBytes * 0.9 : bytes)),
        );
      }
    });
  }

  isClaimed(id: string, owner: string): boolean {
    return fs.existsSync(this.claimPath(id, owner));
  }

  claim(id: string, owner: string): void {
    try {
      if (!this.isClaimed(id, owner)) fs.writeFileSync(this.claimPath(id, owner), '', { mode: privateFile });
      fs.utimesSync(path.join(this.folder, id), new Date(), new Date());
    } catch (error) {
      // A lost claim only costs its owner another fetch.
      if (codeOf(error) !== 'ENOENT' && !isDiskFull(error)) throw error;
    }
  }

  async release(owner: string): Promise<void> {
    const pacer = new Pacer();
    for (const id of namesIn(this.folder)) {
      if (this.isClaimed(id, owner)) {
        fs.rmSync(this.claimPath(id, owner), { force: true });
        if (this.holds.has(id)) this.released.add(id);
        else await this.dropIfUnclaimed(id);
      }
      if (pacer.shouldYield) await pacer.yield();
    }
  }

  /** Evicts half of the cache, for when the disk is full before the cap is reached. */
  async halve(): Promise<void> {
    await this.evictions.join('disk', () => this.evict((bytes) => bytes / 2));
  }

  private async evict(targetFor: (bytes: number) => number): Promise<void> {
    await this.workspace.clearAfterCrashes();
    const pacer = new Pacer();
    const found = [];
    for (const id of namesIn(this.folder)) {
      found.push({ id, ...this.measure(id) });
      if (pacer.shouldYield) await pacer.yield();
    }
    this.countedAt = performance.now();
    this.bytes = found.reduce((sum, { bytes }) => sum + bytes, 0);
    const target = targetFor(this.bytes);
    for (const { id, bytes, usedAt } of found.sort((a, b) => a.usedAt - b.usedAt)) {
      if (this.bytes <= target && usedAt > 0) break;
      if (await this.drop(id)) this.bytes -= bytes;
      if (pacer.shouldYield) await pacer.yield();
    }
  }

  /** An entry of unknown size reads as never used, and so is dropped. */
  private measure(id: string): { bytes: number; usedAt: number } {
    try {
      const size = fs.readFileSync(path.join(this.folder, id, 'size'), 'utf8');
      if (/^\d+$/.test(size)) return { bytes: Number(size), usedAt: fs.statSync(path.join(this.folder, id)).mtimeMs };
    } catch (error) {
      if (!['ENOENT', 'ENOTDIR', 'EISDIR'].includes(codeOf(error))) throw error;
    }
    return { bytes: 0, usedAt: 0 };
  }

  private async dropIfUnclaimed(id: string): Promise<void> {
    if (!namesIn(path.join(this.folder, id)).some((name) => name.startsWith('owner-'))) await this.drop(id);
  }

  private async drop(id: string): Promise<boolean> {
    if (this.holds.has(id) || this.workspace.isLocked(id)) return false;
    await this.moveOut(path.join(this.folder, id));
    return true;
  }

  /** Frees the path at once, by a rename. The promise resolves when the files are deleted. */
  private async moveOut(target: string): Promise<void> {
    if (!fs.lstatSync(target, { throwIfNoEntry: false })) return;
    let toRemove = target;
    try {
      const aside = this.workspace.newPath();
      fs.renameSync(target, aside);
      toRemove = aside;
    } catch (error) {
      if (codeOf(error) !== 'ENOENT' && !isDiskFull(error)) throw error;
    }
    await remove(toRemove);
  }

  private claimPath(id: string, owner: string): string {
    return path.join(this.folder, id, `owner-${sha256(owner).slice(0, 32)}`);
  }
}
