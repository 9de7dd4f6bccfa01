import { posix } from 'node:path';
import type { Recipe } from '../../kfdef/recipe.ts';
import { sha256 } from '../objects/digest.ts';
import { failure } from './failure.ts';
import { type TreePath, stagedPathOf } from './tree.ts';

/** Writes an application's parameters into `params.env` files. */
export class Parameters {
  readonly #values: Map<string, string>;
  readonly #used = new Set<string>();
  readonly #recipe: Recipe;
  /** In legacy mode, the staged paths of the only directories whose files are rewritten. */
  #legacyDirectories: string[] | undefined;

  constructor(parameters: { name: string; value: string }[], recipe: Recipe) {
    this.#values = new Map(parameters.map(({ name, value }) => [name, value]));
    this.#recipe = recipe;
    for (const [name, value] of this.#values) {
      // A block scalar ends in a line break that nobody means as part of the value.
      const line = value.replace(/\r?\n$/, '');
      if (/[\r\n]/.test(line)) {
        throw failure('BuildFailed', `parameter "${name}" has a line break, which params.env cannot hold; use a patch`);
      }
      this.#values.set(name, line);
    }
  }

  take(name: string): string {
    this.#used.add(name);
    return this.#values.get(name) ?? '';
  }

  /** As kfctl did: only these directories, and with the KfDef's own values for three keys. */
  limitToLegacy(directories: TreePath[]): void {
    this.#legacyDirectories = directories.map(stagedPathOf);
  }

  rewrite(file: TreePath, content: Buffer): Buffer {
    const { dir, base } = posix.parse(stagedPathOf(file));
    if (base !== 'params.env' || this.#legacyDirectories?.includes(dir) === false) return content;
    const text = content.toString();
    const rewritten = text.replace(/[^\r\n\ufeff]+/g, (line) => this.#rewriteLine(line));
    return rewritten === text ? content : Buffer.from(rewritten);
  }

  unused(): string[] {
    return [...this.#values].filter(([name, value]) => value && !this.#used.has(name)).map(([name]) => name);
  }

  #rewriteLine(line: string): string {
    const { kfDef, project, application } = this.#recipe;
    const [key = '', ...own] = line.split('=');
    const value = this.take(key);
    if (!this.#legacyDirectories) return value ? `${key}=${value}` : line;
    if (value && key === 'generateName' && !own.join('=')) {
      // kfctl's suffix was random, which would make every build a new revision.
      return `${key}=${value}${sha256(`${kfDef.namespace}/${kfDef.name}/${application}`).slice(0, 8)}`;
    }
    const implied = new Map([
      ['namespace', kfDef.namespace],
      ['appName', kfDef.name],
      ['project', project],
    ]);
    return value || implied.has(key) ? `${key}=${value || implied.get(key)}` : line;
  }
}
