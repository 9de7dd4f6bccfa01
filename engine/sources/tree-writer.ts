import fs from 'node:fs';
import path from 'node:path';
import { failed, ProblemError } from '../../kfdef/problem.ts';
import type { Pacer } from '../objects/pacer.ts';
import { privateFile, privateFolder, writeAll } from './disk.ts';
import { Quota, type FetchLimits } from './limits.ts';
import { follow } from './tree.ts';

type Written = { type: 'folder' } | { type: 'file'; size: number } | { type: 'link'; target: string };

const maxPathBytes = 1024;

/** Writes an archive's entries into an empty folder. Links are made last, so nothing is ever written through one. */
export class TreeWriter {
  private readonly written = new Map<string, Written>([['', { type: 'folder' }]]);
  private readonly quota: Quota;
  private open?: { descriptor: number; entry: { size: number } };

  constructor(
    private readonly top: string,
    limits: FetchLimits,
  ) {
    this.quota = new Quota(limits);
    fs.mkdirSync(top, privateFolder);
  }

  addFolder(entryName: string): void {
    const name = this.admit(entryName);
    if (name !== undefined) this.makeFolder(name);
  }

  /** Later calls of `append` fill the file. */
  addFile(entryName: string): void {
    const name = this.vacate(entryName);
    if (name === undefined) return;
    const entry = { type: 'file' as const, size: 0 };
    this.open = { descriptor: fs.openSync(path.join(this.top, name), 'wx', privateFile), entry };
    this.written.set(name, entry);
  }

  append(chunk: Buffer): void {
    this.quota.addBytes(chunk.length);
    if (!this.open) return;
    this.open.entry.size += chunk.length;
    writeAll(this.open.descriptor, chunk);
  }

  addLink(entryName: string, target: string): void {
    const name = this.vacate(entryName);
    if (name !== undefined && target.length <= maxPathBytes) this.written.set(name, { type: 'link', target });
  }

  addHardLink(entryName: string, originalName: string): void {
    const originalPath = relativeName(originalName);
    const original = this.written.get(originalPath);
    if (original?.type === 'link') return this.addLink(entryName, original.target);
    if (original?.type !== 'file' || originalPath === relativeName(entryName)) return this.skip();
    const name = this.vacate(entryName);
    if (name === undefined) return;
    this.quota.addBytes(original.size);
    fs.copyFileSync(path.join(this.top, originalPath), path.join(this.top, name), fs.constants.COPYFILE_EXCL);
    this.written.set(name, original);
  }

  /** Counts an entry that is not written, such as a device. */
  skip(): void {
    this.close();
    this.quota.addEntry();
  }

  /** Makes the links that lead to something inside. The others are left out. */
  async finish(pacer: Pacer): Promise<void> {
    this.close();
    for (const [name, entry] of this.written) {
      const reached = entry.type === 'link' ? follow(this.written, name) : undefined;
      if (reached !== undefined) {
        const link = path.join(this.top, name);
        fs.symlinkSync(path.relative(path.dirname(link), path.join(this.top, reached)) || '.', link);
      }
      if (pacer.shouldYield) await pacer.yield();
    }
  }

  close(): void {
    const descriptor = this.open?.descriptor;
    this.open = undefined;
    if (descriptor !== undefined) fs.closeSync(descriptor);
  }

  private admit(entryName: string): string | undefined {
    this.close();
    const name = relativeName(entryName);
    // macOS stores attributes in such entries. They would hide a wrapper, and `._app.yaml` is not YAML.
    const isAttributes = /^__MACOSX(\/|$)|(^|\/)\._[^/]*$/.test(name);
    if (isAttributes || this.written.has(name)) this.quota.addEntry();
    return isAttributes ? undefined : name;
  }

  /** Makes room for a file or link. Of two entries with one name the later wins, as with tar. */
  private vacate(entryName: string): string | undefined {
    const name = this.admit(entryName);
    if (name === undefined) return undefined;
    const earlier = this.written.get(name);
    if (earlier?.type === 'folder') throw badEntry(name, 'is both a file and a folder');
    if (earlier?.type === 'file') fs.unlinkSync(path.join(this.top, name));
    if (!earlier) this.quota.addEntry();
    this.written.delete(name);
    this.makeFolder(parentOf(name));
    return name;
  }

  private makeFolder(name: string): void {
    const earlier = this.written.get(name);
    if (earlier?.type === 'folder') return;
    if (earlier) throw badEntry(name, `is both a ${earlier.type} and a folder`);
    this.makeFolder(parentOf(name));
    this.quota.addEntry();
    fs.mkdirSync(path.join(this.top, name), privateFolder.mode);
    this.written.set(name, { type: 'folder' });
  }
}

function parentOf(name: string): string {
  return name.slice(0, Math.max(0, name.lastIndexOf('/')));
}

function relativeName(entryName: string): string {
  const segments = entryName.split('/').filter((segment) => segment !== '' && segment !== '.');
  if (entryName.startsWith('/') || segments.includes('..')) throw badEntry(entryName, 'points outside the archive');
  const tooLong = Buffer.byteLength(entryName) > maxPathBytes || segments.some((s) => Buffer.byteLength(s) > 255);
  if (tooLong || entryName.includes('\0')) throw badEntry(entryName, 'has a name that no file can have');
  return segments.join('/');
}

function badEntry(name: string, flaw: string): ProblemError {
  return new ProblemError(failed('InvalidArchive', `the entry ${JSON.stringify(name.slice(0, 200))} ${flaw}`));
}
