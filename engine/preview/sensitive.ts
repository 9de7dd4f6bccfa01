import type { ReportedObject } from '../../kfdef/preview.ts';
import { distinctiveLength, formsOf, hidden, redact, replaceForms } from '../objects/mask.ts';
import { shorten } from '../sync/report.ts';

/** The values that a report may not show. */
export class Sensitive {
  private readonly everywhere = new Set<string>();
  private readonly byApplication = new Map<string, Set<string>>();
  private readonly ofSecrets = new Set<string>();

  add(application: string, substituted: string[], ofSecrets: string[]): void {
    const own = this.byApplication.get(application) ?? new Set();
    this.byApplication.set(application, own);
    for (const value of substituted) {
      // A short value, such as `true` or `8080`, is hidden only in the application that it was substituted into.
      for (const form of formsOf(value)) (value.length >= distinctiveLength ? this.everywhere : own).add(form);
    }
    for (const value of ofSecrets) this.ofSecrets.add(value);
  }

  /** The forms of the substituted values that objects of these applications may hold. */
  formsIn(...applications: (string | undefined)[]): string[] {
    const own = applications.flatMap((name) => [...(this.byApplication.get(name ?? '') ?? [])]);
    return [...new Set([...this.everywhere, ...own])];
  }

  /** Masks a message, since the API server, webhooks and controllers quote what they were sent. */
  inMessage(message: string, application?: string): string {
    const plain = replaceForms(message, this.formsIn(application), () => hidden);
    return shorten(redact(plain, [...this.ofSecrets]), 1500);
  }

  /** Masks the names and the message in a row of a report. */
  inRow<Row extends ReportedObject & { message?: string }>(row: Row, application: string): Row {
    const hide = (text: string): string => replaceForms(text, this.formsIn(application), () => hidden);
    const message = row.message && this.inMessage(row.message, application);
    return { ...row, namespace: hide(row.namespace), name: hide(row.name), message };
  }
}
