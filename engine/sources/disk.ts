import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { Pacer } from '../objects/pacer.ts';

export const privateFolder = { recursive: true, mode: 0o700 } as const;
export const privateFile = 0o600;

export function codeOf(error: unknown): string {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : '';
}

export function isDiskFull(error: unknown): boolean {
  return ['ENOSPC', 'EDQUOT'].includes(codeOf(error));
}

export function isWithin(folder: string, file: string): boolean {
  return file === folder || file.startsWith(folder.endsWith(path.sep) ? folder : folder + path.sep);
}

export function writeAll(descriptor: number, chunk: Buffer): void {
  for (let done = 0; done < chunk.length;) done += fs.writeSync(descriptor, chunk, done);
}

/** The names in a folder, or none if it is not there. */
export function namesIn(folder: string): string[] {
  try {
    return fs.readdirSync(folder);
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes(codeOf(error))) return [];
    throw error;
  }
}

/** Each chunk is valid only during the call to `take`. Neither follows a link nor waits on a pipe. */
export async function readChunks(file: string, pacer: Pacer, take: (chunk: Buffer) => void): Promise<void> {
  const descriptor = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
  try {
    for (let length; (length = fs.readSync(descriptor, buffer)) > 0;) {
      take(buffer.subarray(0, length));
      if (pacer.shouldYield) await pacer.yield();
    }
  } finally {
    fs.closeSync(descriptor);
  }
}
const buffer = Buffer.allocUnsafe(256 * 1024);

export async function hashFile(file: string, pacer: Pacer): Promise<string> {
  const hash = createHash('sha256');
  await readChunks(file, pacer, (chunk) => hash.update(chunk));
  return hash.digest('hex');
}

/** `fs.rm` starts on every file at once, which on a large tree stalls the event loop and fills the thread pool. */
export async function remove(target: string, pacer = new Pacer()): Promise<void> {
  try {
    if (!fs.lstatSync(target, { throwIfNoEntry: false })?.isDirectory()) return fs.rmSync(target, { force: true });
    for (const entry of fs.readdirSync(target, { withFileTypes: true })) {
      const child = `${target}/${entry.name}`;
      if (entry.isDirectory()) await remove(child, pacer);
      else fs.unlinkSync(child);
      if (pacer.shouldYield) await pacer.yield();
    }
    fs.rmdirSync(target);
  } catch {
    // Something else is changing the tree.
    await fs.promises.rm(target, { recursive: true, force: true, maxRetries: 3 });
  }
}
