import { failed, ProblemError } from '../../kfdef/problem.ts';

export interface FetchLimits {
  downloadBytes: number;
  /** For a kustomization's remote resource that is one file. */
  remoteFileBytes: number;
  unpackedBytes: number;
  /** Files, folders and links together. */
  entries: number;
  /** How long a server may stay silent. */
  stallMs: number;
  /** How long one fetch may take, so that a trickle ends too. */
  fetchMs: number;
}

export const defaultLimits: FetchLimits = {
  downloadBytes: 512 * 2 ** 20,
  remoteFileBytes: 64 * 2 ** 20,
  unpackedBytes: 2 ** 30,
  entries: 200_000,
  stallMs: 30_000,
  fetchMs: 600_000,
};

export function formatBytes(bytes: number): string {
  return bytes >= 2 ** 20 ? `${Math.round(bytes / 2 ** 20)} MiB` : `${bytes} bytes`;
}

export function tooLarge(what: string): ProblemError {
  return new ProblemError(failed('SourceTooLarge', `${what}; use a source that holds only the manifests`));
}

/** Counts a source's entries and bytes, and throws as soon as either is over its limit. */
export class Quota {
  private bytes = 0;
  private entries = 0;

  constructor(private readonly limits: FetchLimits) {}

  addEntry(): void {
    if (++this.entries > this.limits.entries) {
      throw tooLarge(`it holds more than the limit of ${this.limits.entries} files and folders`);
    }
  }

  addBytes(bytes: number): void {
    this.bytes += bytes;
    if (this.bytes > this.limits.unpackedBytes) {
      throw tooLarge(`its files are over the limit of ${formatBytes(this.limits.unpackedBytes)}`);
    }
  }
}
