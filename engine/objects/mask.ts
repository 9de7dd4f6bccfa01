import { isMap, type KubeObject } from '../../kube/object.ts';

export const hidden = '***';

/** Shorter values, such as `true` or `3306`, are ordinary words in a message, and hiding them would garble it. */
export const distinctiveLength = 5;

/** The values of a Secret, encoded and decoded. */
export function secretValuesOf(object: KubeObject): string[] {
  if (object.kind !== 'Secret' || object.apiVersion !== 'v1') return [];
  const valuesOf = (map: unknown): string[] =>
    (isMap(map) ? Object.values(map) : [map ?? '']).map((value) =>
      typeof value === 'string' ? value : JSON.stringify(value),
    );
  const encoded = valuesOf(object.data);
  return [
    ...encoded,
    ...encoded.map((value) => Buffer.from(value, 'base64').toString()),
    ...valuesOf(object.stringData),
  ];
}

/**
 * Hides secret values in a text, in every form that {@link formsOf} knows.
 * @param minLength shorter forms stay readable
 */
export function redact(text: string, values: Iterable<string>, minLength = distinctiveLength): string {
  const forms = new Set([...values].flatMap((value) => formsOf(value, minLength)));
  return replaceForms(text, forms, () => hidden);
}

/**
 * A value and each of its lines: as they are, and as they would stand inside JSON, a URL or base64.
 * @param minLength shorter forms are left out. By default those are short lines, and never the value itself
 */
export function formsOf(value: string, minLength = Math.min(distinctiveLength, value.trim().length)): string[] {
  const texts = new Set([value, ...value.split('\n').map((line) => line.trim())]);
  return [...new Set([...texts].flatMap(encodingsOf))].filter((form) => form !== '' && form.length >= minLength);
}

function encodingsOf(text: string): string[] {
  const escaped = JSON.stringify(text).slice(1, -1);
  const bytes = Buffer.from(text);
  return [
    text,
    escaped,
    // Go's JSON encoder also escapes HTML.
    escaped.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`),
    JSON.stringify(escaped).slice(1, -1),
    // By way of its bytes, because a lone surrogate would make this throw.
    encodeURIComponent(bytes.toString()),
    new URLSearchParams({ '': text }).toString().slice(1),
    bytes.toString('base64'),
  ];
}

/** Replaces each stretch of a text that is covered by the forms, however they overlap. */
export function replaceForms(text: string, forms: Iterable<string>, replace: (found: string) => string): string {
  const isWordAt = (index: number): boolean => /[a-z0-9]/i.test(text[index] ?? '');
  const spans: [number, number][] = [];
  for (const form of forms) {
    for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + 1)) {
      // A form of one or two characters is part of too many words, so it counts only where it stands alone.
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
