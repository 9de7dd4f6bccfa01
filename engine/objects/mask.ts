import { isMap, type KubeObject } from '../../kube/object.ts';

/** Shorter values, such as `true` or `3306`, are ordinary words in a message, and hiding them would garble it. */
const shortest = 5;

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

/** Hides the values in a text, as they are and as an error would quote them. */
export function redact(text: string, values: string[]): string {
  const forms = values
    .flatMap((value) => [value, ...value.split('\n').map((line) => line.trim())])
    .filter((value) => value.length >= shortest)
    .flatMap((value) => [value, JSON.stringify(value).slice(1, -1), Buffer.from(value).toString('base64')]);
  return [...new Set(forms)]
    .sort((a, b) => b.length - a.length)
    .reduce((hidden, form) => hidden.replaceAll(form, '***'), text);
}
