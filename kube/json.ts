/** Makes JSON text mean the same when it is read as YAML, which forbids these characters or takes them for line breaks. */
export function yamlSafe(json: string): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return json.replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}
