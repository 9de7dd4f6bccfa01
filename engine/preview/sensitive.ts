import type { ReportedObject } from '../../kfdef/preview.ts';
import { shorten } from '../sync/report.ts';
import { redact } from '../objects/mask.ts';

export const hidden = '***';

/** A shorter value, such as `true` or `8080`, is hidden only in the application that it was substituted into. */
const distinctive = 5;

/** A value as it is, and as it would stand inside JSON, a URL or base64, and its lines. */
export function formsOf(value: string): string[] {
  const escaped = JSON.stringify(value).slice(1, -1);
  const asGo = escaped.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
  const bytes = Buffer.from(value);
  const lines = value.split('\n').map((line) => line.trim());
  return [
    value,
    escaped,
    asGo,
    JSON.stringify(escaped).slice(1, -1),
    encodeURIComponent(bytes.toString()),
    bytes.toString('base64'),
    ...lines.filter((line) => line.length >= distinctive || line === value.trim()),
  ].filter(Boolean);
}

/** Replaces each stretch of a text that is covered by the forms, however they overlap. */
export function replaceForms(text: string, forms: string[], replace: (found: string) => string): string {
  const isWordAt = (index: number): boolean => /[a-z0-9]/i.test(text[index] ?? '');
  const spans: [number, number][] = [];
  for (const form of forms) {
    for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + 1)) {
      // One or two characters are part of too many words.
      if (form.length > 2 || !(isWordAt(at - 1) || isWordAt(at + form.length))) spans.push([at, at + form.length]);
    }
  }
  const merged: typeof spans = [];
  for (const span of spans.sort(([a], [b]) => a - b)) {
    const last = merged.at(-1);
    if (last && span[0] < last[1]) last[1] = Math.max(last[1], span[1]);
    else merged.push(span);
  }
  const pieces = merged.map(
    ([from, to], i) => text.slice(merged[i - 1]?.[1] ?? 0, from) + replace(text.slice(from, to)),
  );
  return pieces.join('') + text.slice(merged.at(-1)?.[1] ?? 0);
}

/** The values that a report may not show. */
export class Sensitive {
  private readonly everywhere = new Set<string>();
  private readonly byApplication = new Map<string, Set<string>>();
  private readonly ofSecrets = new Set<string>();

  add(application: string, substituted: string[], ofSecrets: string[]): void {
    const own = this.byApplication.get(application) ?? new Set();
    this.byApplication.set(application, own);
    for (const value of substituted) {
      for (const form of formsOf(value)) (value.length >= distinctive ? this.everywhere : own).add(form);
    }
    for (const value of ofSecrets) this.ofSecrets.add(value);
  }

  /** The forms of the substituted values that objects of these applications may hold. */
  formsIn(...applications: (string | undefined)[]): string[] {
    const own = applications.flatMap((name) => [...(this.byApplication.get(name ?? '') ?? [])]);
    return [...new Set([...this.everywhere, ...own])];
  }

  /** The API server, webhooks and controllers all quote what they were given. */
  inMessage(message: string, application?: string): string {
    const plain = replaceForms(message, this.formsIn(application), () => hidden);
    return shorten(redact(plain, [...this.ofSecrets]), 1500);
  }

  /** A row of a report, fit to leave the worker. */
  inRow<Row extends ReportedObject & { message?: string }>(row: Row, application: string): Row {
    const hide = (text: string): string => replaceForms(text, this.formsIn(application), () => hidden);
    const message = row.message && this.inMessage(row.message, application);
    return { ...row, namespace: hide(row.namespace), name: hide(row.name), message };
  }
}
