import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { codeOf, isDiskFull, namesIn, privateFile, privateFolder, remove } from './disk.ts';

// The start time tells this process from an earlier one with the same id, as after a container's restart.
const thisProcess = `${process.pid}-${Math.round(performance.timeOrigin)}`;

/** The files that last only as long as a process: scratch folders, and shared locks on the cache entries in use. */
export class Workspace {
  private readonly own: string;
  private readonly id = randomUUID().slice(0, 8);

  constructor(private readonly folder: string) {
    this.own = path.join(folder, thisProcess);
  }

  /** A path that nothing else uses, in a folder that exists. */
  newPath(): string {
    fs.mkdirSync(this.own, privateFolder);
    return path.join(this.own, randomUUID().replaceAll('-', '').slice(0, 12));
  }

  lock(entry: string): void {
    try {
      fs.mkdirSync(this.own, privateFolder);
      fs.writeFileSync(this.lockPath(entry), '', { mode: privateFile });
    } catch (error) {
      // The lock is only for other processes. A full disk must not keep this one from reading.
      if (!isDiskFull(error)) throw error;
    }
  }

  unlock(entry: string): void {
    fs.rmSync(this.lockPath(entry), { force: true });
  }

  isLocked(entry: string): boolean {
    return namesIn(this.folder)
      .filter(isRunning)
      .some((owner) => namesIn(path.join(this.folder, owner)).some((name) => name.startsWith(`${entry}.`)));
  }

  async clearAfterCrashes(): Promise<void> {
    for (const owner of namesIn(this.folder)) {
      if (!isRunning(owner)) await remove(path.join(this.folder, owner));
    }
  }

  private lockPath(entry: string): string {
    return path.join(this.own, `${entry}.${this.id}`);
  }
}

function isRunning(owner: string): boolean {
  const pid = Number.parseInt(owner, 10);
  if (pid === process.pid || !(pid > 0)) return owner === thisProcess;
  try {
    process.kill(pid, 0);
    return true;
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}
