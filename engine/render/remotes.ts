import { relative } from 'node:path';
import type { Pin } from '../../kfdef/source.ts';
import { parseRemoteResource } from '../../kfdef/uri.ts';
import type { Sources } from '../sources/sources.ts';
import { failure } from './failure.ts';
import { limits } from './limits.ts';
import { type TreePath, Tree } from './tree.ts';

/** As for kustomize, a file that is there wins over an address of the same spelling. */
export function isRemote(from: TreePath, reference: string): boolean {
  if (!parseRemoteResource(reference)) return false;
  return reference.includes(':') || !from.tree.find(from.path, reference, JSON.stringify(reference));
}

/** Opens what one application's kustomizations refer to, and keeps the pins of what was remote. */
export class Remotes {
  readonly used = new Map<string, Pin>();
  readonly #pinned: Map<string, Pin>;

  constructor(
    private readonly sources: Sources,
    private readonly owner: string,
    pinned: Record<string, Pin>,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.#pinned = new Map(Object.entries(pinned));
  }

  async open<T>(from: TreePath, reference: string, subject: string, work: (place: TreePath) => Promise<T>): Promise<T> {
    if (!isRemote(from, reference)) return work(from.tree.get(from.path, reference, subject));
    const { sources, owner, signal } = this;
    let pin = this.used.get(reference);
    if (!pin) {
      if (this.used.size >= limits.remotes) {
        throw failure('LimitExceeded', `the build reads more than ${limits.remotes} remote resources`);
      }
      pin = this.#pinned.get(reference) ?? (await sources.resolveRemote(reference, owner, signal));
      this.used.set(reference, pin);
    }
    const enter = ({ root, path }: { root: string; path: string }): Promise<T> => {
      const remote = parseRemoteResource(reference);
      // A query may hold a token.
      const address = remote && 'url' in remote ? remote.url.replace(/\?.*/, '') : 'a remote resource';
      const tree = new Tree(root, { id: `remote ${reference}`, name: address, prefix: `${address}//` });
      return work(tree.get('.', relative(root, path), subject));
    };
    return sources.useRemote(reference, owner, pin, enter, signal);
  }
}
