import { setMaxListeners } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { failed, pending, ProblemError } from '../../kfdef/problem.ts';
import { sha256 } from '../objects/digest.ts';
import { Pacer } from '../objects/pacer.ts';
import type { Cache } from './cache.ts';
import { hashFile, privateFolder } from './disk.ts';
import { exportCommit, isCommit, lookUp } from './git.ts';
import { connect } from './git-access.ts';
import { download, type Access, type Validators } from './http.ts';
import { formatBytes, tooLarge, type FetchLimits } from './limits.ts';
import { sanitize, shown, type Credentials } from './network.ts';
import type { Policy } from './policy.ts';
import { SingleFlight } from './single-flight.ts';
import { Snapshots } from './snapshots.ts';
import type { Tree } from './tree.ts';
import { headOf, isWebPage, unpack } from './unpack.ts';

/** Where content comes from, once mirrors are applied. Callers share a fetch only if all of this is equal. */
export interface Origin {
  /** A `local` origin is a directory or an archive; a `file` is kept as it is. */
  type: 'local' | 'archive' | 'file' | 'git';
  /** A URL, or a local origin's path. */
  address: string;
  mirrored?: boolean;
  ref?: string;
  sha256?: string;
  credentials: Credentials;
}

export interface Fetched {
  tree: Tree;
  commit?: string;
  isArchive: boolean;
  /** Nothing had to be downloaded or copied. */
  hit: boolean;
}

/** The result of an origin's last fetch. Its cache key covers the credentials, so it is also proof of access. */
interface LastFetch {
  digest: string;
  sha256?: string;
  validators?: Validators;
  commit?: string;
}

type Cached = (LastFetch & { tree: Tree }) | undefined;

/** The name of a `file` origin's content in its tree. */
export const plainFileName = 'resource.yaml';

/** Fetches origins into the cache. */
export class Fetcher {
  private readonly fetches = new SingleFlight<Fetched>();
  private readonly snapshots: Snapshots;

  constructor(
    private readonly cache: Cache,
    private readonly policy: Policy,
    private readonly limits: FetchLimits,
    private readonly ownSsh: boolean,
  ) {
    this.snapshots = new Snapshots(cache, limits);
  }

  /** @param wanted a digest for which a cached copy of any age will do. Without it, the origin is always contacted */
  async fetch(origin: Origin, owner: string, wanted?: string, signal?: AbortSignal): Promise<Fetched> {
    const key = keyOf(origin);
    const run = (shared: AbortSignal): Promise<Fetched> => this.run(origin, owner, wanted, shared);
    const fetched = await (wanted
      ? this.fetches.join(key + wanted, run, signal)
      : this.fetches.fresh(key, run, signal));
    this.cache.claimTree(fetched.tree.digest, owner);
    this.cache.claimBlob(key, owner);
    return fetched;
  }

  private async run(origin: Origin, owner: string, wanted: string | undefined, shared: AbortSignal): Promise<Fetched> {
    const abort = new AbortController();
    // Each redirect leaves a listener.
    setMaxListeners(0, abort.signal);
    const deadline = setTimeout(() => {
      const message = `fetching ${shown(origin.address)} took more than ${this.limits.fetchMs / 1000} s`;
      abort.abort(new ProblemError(pending('SourceUnavailable', message)));
    }, this.limits.fetchMs);
    shared.addEventListener('abort', () => abort.abort(shared.reason));
    const access: Access = {
      credentials: origin.credentials,
      limits: { ...this.limits, ...(origin.type === 'file' ? { downloadBytes: this.limits.remoteFileBytes } : {}) },
      checkHost: (url) => this.policy.checkHost(url, origin.mirrored ? origin.address : undefined),
      signal: abort.signal,
    };
    try {
      if (origin.type === 'local') return await this.fromDisk(origin, owner, access);
      if (origin.type === 'git') return await this.fromGit(origin, owner, access);
      return await this.fromHttp(origin, owner, wanted, access);
    } catch (error) {
      if (abort.signal.aborted) throw abort.signal.reason;
      if (!(error instanceof ProblemError)) throw error;
      // A server chooses where it redirects and what its entries are called, and messages quote both.
      throw new ProblemError({ ...error.problem, message: sanitize(error.message, origin.credentials).slice(0, 2000) });
    } finally {
      clearTimeout(deadline);
    }
  }

  private async fromDisk(origin: Origin, owner: string, { signal }: Access): Promise<Fetched> {
    const real = this.policy.localPath(origin.address);
    const stats = fs.statSync(real);
    if (stats.isDirectory() && !origin.sha256) {
      return { ...(await this.snapshots.take(real, signal)), isArchive: false };
    }
    if (!stats.isFile()) {
      const actual = stats.isDirectory() ? 'a directory, and sha256 is for archives' : 'neither a file nor a directory';
      throw new ProblemError(failed('InvalidSource', `${origin.address} is ${actual}`));
    }
    if (stats.size > this.limits.downloadBytes) {
      throw tooLarge(`the archive is over the limit of ${formatBytes(this.limits.downloadBytes)}`);
    }
    const cached = await this.readCached(origin, owner);
    if (cached && cached.sha256 === (await hashFile(real, new Pacer(signal)))) {
      return { tree: cached.tree, isArchive: true, hit: true };
    }
    return this.cache.withScratch(async (scratch) => {
      // A copy, so that what is unpacked is what was hashed.
      const file = path.join(scratch, 'archive');
      await fs.promises.copyFile(real, file);
      const lastFetch = { sha256: await hashFile(file, new Pacer(signal)) };
      return { tree: await this.store(origin, owner, file, lastFetch, signal), isArchive: true, hit: false };
    });
  }

  private async fromHttp(origin: Origin, owner: string, wanted: string | undefined, access: Access): Promise<Fetched> {
    access.checkHost(origin.address);
    const isArchive = origin.type === 'archive';
    const cached = await this.readCached(origin, owner);
    if (cached && (origin.sha256 || cached.digest === wanted)) return { tree: cached.tree, isArchive, hit: true };
    return this.cache.withScratch(async (scratch) => {
      const file = path.join(scratch, 'download');
      const lastFetch = await download(origin.address, file, cached?.validators ?? {}, access);
      if (lastFetch && lastFetch.sha256 !== cached?.sha256) {
        return { tree: await this.store(origin, owner, file, lastFetch, access.signal), isArchive, hit: false };
      }
      if (!cached) throw new Error('a reply said "not modified" to a request with no condition');
      if (lastFetch) await this.saveLastFetch(origin, owner, { ...lastFetch, digest: cached.digest });
      return { tree: cached.tree, isArchive, hit: !lastFetch };
    });
  }

  private async fromGit(origin: Origin, owner: string, access: Access): Promise<Fetched> {
    const { address, ref = 'HEAD' } = origin;
    const isLocal = address.startsWith('file:');
    const url = isLocal
      ? pathToFileURL(this.policy.localPath(decodeURI(address.slice('file://'.length)))).href
      : address;
    if (!isLocal) access.checkHost(url);
    const readCached = async (commit: string | undefined): Promise<Fetched | undefined> => {
      const cached = commit && isCommit(commit) ? await this.readCached({ ...origin, ref: commit }, owner) : undefined;
      return cached && { tree: cached.tree, commit: cached.commit, isArchive: false, hit: true };
    };
    const fetch = async (scratch: string): Promise<Fetched> => {
      const context = await connect(url, scratch, access, this.ownSsh);
      const named = isCommit(ref) ? ref : await lookUp(ref, context);
      const cached = await readCached(named);
      if (cached) return cached;
      const tar = path.join(scratch, 'commit.tar');
      const commit = await exportCommit(named ?? ref, tar, context);
      const tree = await this.store({ ...origin, ref: named ?? commit }, owner, tar, { commit }, access.signal);
      return { tree, commit, isArchive: false, hit: false };
    };
    return (await readCached(ref)) ?? this.cache.withScratch(fetch);
  }

  private async store(
    origin: Origin,
    owner: string,
    file: string,
    lastFetch: Omit<LastFetch, 'digest'>,
    signal: AbortSignal,
  ): Promise<Tree> {
    const isPage = isWebPage(await headOf(file));
    if (origin.sha256 && origin.sha256 !== lastFetch.sha256) {
      const remedy = isPage ? 'it is a web page, perhaps for signing in' : 'if the change is expected, update sha256';
      const message = `its sha256 is ${lastFetch.sha256}, not ${origin.sha256}; ${remedy}`;
      throw new ProblemError(failed('ChecksumMismatch', message));
    }
    const folder = path.join(path.dirname(file), 'tree');
    if (origin.type !== 'file') await unpack(file, folder, this.limits, signal);
    else if (isPage) throw new ProblemError(failed('FetchFailed', `${shown(origin.address)} is a web page, not YAML`));
    else {
      fs.mkdirSync(folder, privateFolder);
      fs.renameSync(file, path.join(folder, plainFileName));
    }
    const tree = await this.cache.putTree(folder, signal);
    await this.cache.holdTree(tree.digest, () =>
      this.saveLastFetch(origin, owner, { ...lastFetch, digest: tree.digest }),
    );
    return tree;
  }

  private saveLastFetch(origin: Origin, owner: string, lastFetch: LastFetch): Promise<void> {
    return this.cache.putBlob(keyOf(origin), owner, Buffer.from(JSON.stringify(lastFetch)));
  }

  private async readCached(origin: Origin, owner: string): Promise<Cached> {
    const blob = await this.cache.getBlob(keyOf(origin), owner);
    const lastFetch = blob && (JSON.parse(blob.toString()) as LastFetch);
    const tree = lastFetch && (await this.cache.getTree(lastFetch.digest));
    return tree && { ...lastFetch, tree };
  }
}

function keyOf({ type, address, ref, sha256: checksum, credentials }: Origin): string {
  const secrets = Object.entries(credentials).sort(([a], [b]) => (a < b ? -1 : 1));
  return `receipt:${sha256(JSON.stringify([type, address, ref, checksum, secrets]))}`;
}
