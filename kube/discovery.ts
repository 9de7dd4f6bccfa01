import type { KubeClient } from './client.ts';
import { hasCode } from './errors.ts';
import { groupOf } from './object.ts';
import { groupVersionPath, type Resource } from './resource.ts';

interface ServedResource extends Resource {
  listable: boolean;
}

interface Group {
  name: string;
  versions: { groupVersion: string }[];
  preferredVersion?: { groupVersion: string };
}

/**
 * What an API server serves. Only what was found is cached, and "not served" is always the server's own fresh answer:
 * any other failure is thrown.
 */
export class Discovery {
  private readonly known = new Map<string, ServedResource[]>();
  private readonly asking = new Map<string, Promise<ServedResource[]>>();

  constructor(private readonly client: KubeClient) {}

  async find(apiVersion: string, kind: string): Promise<Resource | undefined> {
    const match = (resource: Resource): boolean => resource.kind === kind;
    return this.known.get(apiVersion)?.find(match) ?? (await this.ask(apiVersion)).find(match);
  }

  /** The kind in the version given, or else in any version of its group. */
  async findAnyVersion(apiVersion: string, kind: string): Promise<Resource | undefined> {
    const exact = await this.find(apiVersion, kind);
    const name = groupOf(apiVersion);
    if (exact || !name) return exact;
    const group = await this.client.getPath<Group>(`/apis/${encodeURIComponent(name)}`).catch(undefinedIf404);
    for (const version of group ? versionsOf(group) : []) {
      const found = version === apiVersion ? undefined : await this.find(version, kind);
      if (found) return found;
    }
    return undefined;
  }

  /** Like {@link findAnyVersion}, but an aggregated API whose server is down counts as not served. */
  findIfUp(apiVersion: string, kind: string): Promise<Resource | undefined> {
    return this.findAnyVersion(apiVersion, kind).catch((error: unknown) => {
      if (hasCode(error, 503) && error.reason === '') return undefined;
      throw error;
    });
  }

  /** Drops what is cached, after a path that it gave turned out not to be served. */
  forget(apiVersion: string): void {
    this.known.delete(apiVersion);
  }

  /** Every kind that stores objects, once each, and the versions whose server did not answer. */
  async listableResources(): Promise<{ resources: Resource[]; groups: string[]; unavailable: string[] }> {
    const { groups } = await this.client.getPath<{ groups: Group[] }>('/apis');
    const unavailable: string[] = [];
    const lists = await Promise.all(
      ['v1', ...groups.flatMap(versionsOf)].map((version) =>
        this.ask(version).catch((error: unknown) => {
          if (!hasCode(error, 503)) throw error;
          unavailable.push(version);
          return [];
        }),
      ),
    );
    const byName = new Map<string, Resource>();
    for (const resource of lists.flat()) {
      const name = `${resource.plural}.${groupOf(resource.apiVersion)}`;
      if (resource.listable && !byName.has(name)) byName.set(name, resource);
    }
    return { resources: [...byName.values()], groups: groups.map(({ name }) => name), unavailable };
  }

  private ask(apiVersion: string): Promise<ServedResource[]> {
    let answer = this.asking.get(apiVersion);
    if (!answer) {
      answer = this.fetch(apiVersion).finally(() => this.asking.delete(apiVersion));
      this.asking.set(apiVersion, answer);
    }
    return answer;
  }

  private async fetch(apiVersion: string): Promise<ServedResource[]> {
    const list = await this.client
      .getPath<{ resources?: { name: string; kind: string; namespaced: boolean; verbs?: string[] }[] }>(
        groupVersionPath(apiVersion),
      )
      .catch(undefinedIf404);
    const resources = (list?.resources ?? [])
      .filter(({ name }) => !name.includes('/'))
      // OpenShift serves Template twice, and lists first the `processedtemplates`, which stores nothing.
      .sort((a, b) => Number(b.verbs?.includes('get') ?? false) - Number(a.verbs?.includes('get') ?? false))
      .map(({ name, kind, namespaced, verbs = [] }) => ({
        apiVersion,
        kind,
        plural: name,
        namespaced,
        // What cannot be deleted is computed, as metrics are, and is nobody's data.
        listable: verbs.includes('list') && verbs.includes('delete'),
      }));
    this.known.set(apiVersion, resources);
    return resources;
  }
}

function versionsOf({ preferredVersion, versions }: Group): string[] {
  const all = [...(preferredVersion ? [preferredVersion] : []), ...versions];
  return [...new Set(all.map((version) => version.groupVersion))];
}

function undefinedIf404(error: unknown): undefined {
  if (hasCode(error, 404)) return undefined;
  throw error;
}
