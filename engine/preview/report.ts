import type { KfDefId } from '../../kfdef/identity.ts';
import { actions, type ApplicationPreview, type ObjectPreview, type Preview } from '../../kfdef/preview.ts';
import type { Problem } from '../../kfdef/problem.ts';
import { parseKey } from '../../kube/object.ts';
import type { Sensitive } from './sensitive.ts';

/** Gathers a preview, and masks names and messages as they go in. The same findings always give the same bytes. */
export class ReportBuilder {
  unchanged = 0;
  refusal?: string;
  readonly warnings: string[] = [];
  private readonly applications = new Map<
    string,
    { error?: ApplicationPreview['error']; rows: Map<string, ObjectPreview> }
  >();

  /** @param order the applications that come first */
  constructor(
    private readonly id: KfDefId,
    private readonly sensitive: Sensitive,
    private readonly order: string[],
  ) {}

  add(application: string, key: string, what: Pick<ObjectPreview, 'action' | 'message' | 'diff'>): void {
    this.sectionOf(application).rows.set(key, this.sensitive.inRow({ ...parseKey(key), ...what }, application));
  }

  fail(application: string, { reason, message }: Problem): void {
    this.sectionOf(application).error = { reason, message: this.sensitive.inMessage(message, application) };
  }

  finish(): Preview {
    const names = new Set([...this.order, ...[...this.applications.keys()].sort()]);
    const applications = [...names].flatMap((name): ApplicationPreview[] => {
      const { error, rows } = this.applications.get(name) ?? {};
      return rows
        ? [{ name, error, objects: [...rows].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, row]) => row) }]
        : [];
    });
    const counted = applications.flatMap(({ error, objects }) => [
      error && 'error',
      ...objects.map(({ action }) => action),
    ]);
    const counts = actions.map((action) => [action, counted.filter((other) => other === action).length]);
    return {
      ...this.id,
      refusal: this.refusal && this.sensitive.inMessage(this.refusal),
      warnings: this.warnings,
      applications,
      summary: { ...Object.fromEntries(counts), unchanged: this.unchanged },
    };
  }

  private sectionOf(name: string): { error?: ApplicationPreview['error']; rows: Map<string, ObjectPreview> } {
    const section = this.applications.get(name) ?? { rows: new Map() };
    this.applications.set(name, section);
    return section;
  }
}
