// Turns kustomize's errors, which are long and quote their input, into ones that may go into a status or a log.
import { posix } from 'node:path';
import type { Stage } from './stage.ts';
import { decode } from './yaml.ts';

const hidden = '***';

export function diagnose(stderr: string, stage: Stage, directory: string, sensitive: Iterable<string>): string {
  const error = stderr.slice(Math.max(0, stderr.search(/^(Error|panic): /m))).replace(/^Error: /, '');
  // Each level of bases wraps the error once more. The innermost names the directory at fault.
  const innermost = [...error.matchAll(/recursed accumulation of path '([^']*)': /g)].at(-1);
  const where = innermost ? stage.explainPaths(`in ${innermost[1]}: `, directory) : '';
  const cause = tidyings.reduce(
    (text, [pattern, replacement]) => text.replace(pattern, replacement),
    innermost ? error.slice(innermost.index + innermost[0].length) : error,
  );
  const masked = mask(stage.explainPaths(cause, directory), [...sensitive, ...secretsIn(stage)]);
  const message = (where + masked).replace(/\s+/g, ' ').trim();
  return message.length > 1500 ? `${message.slice(0, 1000)} … ${message.slice(-500)}` : message;
}

/**
 * Drops noise, and the forms in which kustomize and Go print their input: folded or cut, it escapes `mask`.
 * A quotation may lack its end, since only the start of a long message is kept.
 */
const tidyings: [RegExp, string][] = [
  [/^accumulating resources: (accumulation err=')?/, ''],
  [/^.*: is a directory': recursed merging from path/s, 'merging'],
  [/': must build at directory.*/s, ''],
  [/\ngoroutine \d+.*/s, ''],
  [/map\[string\]interface \{\}\(nil\): /g, ''],
  [/ with config: `\n(?:.*?\n)??path: (\S+)\n.*`: /s, ' for $1: '],
  [/ with config: `(.*`: |.*)/s, ': '],
  [/ in object \{\{(.*?)\}.*/s, ' in an object ($1)'],
  [/\[patch: "(.*"\]|.*)/s, 'an inline patch'],
  [/decoding [[{"](.*[\]}"]: |.*)/s, ''],
  [/(:? node contents:|\swith value:?\s).*/s, ''],
  [/^map\[string\]interface \{\}\{.*\}: yaml: (control characters are not allowed)\s*$/s, 'in an object, $1'],
  [/map\[((string|interface \{\})\]interface \{\}\{|[^\s\]]+:).*/s, hidden],
  [/(!!\w+) `.*`/g, '$1'],
  [/anchor '[^']*'/g, 'anchor'],
  [/literal sources .*/s, "a generator's literals must each be key=value"],
  [/line \[[\d ]+\] has invalid utf8.*/s, 'a line is not valid UTF-8'],
  [/(is out of bounds for value) .*/s, `$1 ${hidden}`],
];

/** Hides values as they are, escaped, in base64, and line by line. */
export function mask(text: string, values: Iterable<string>): string {
  const forms = new Set<string>();
  for (const value of values) {
    const escaped = JSON.stringify(value).slice(1, -1);
    const twice = JSON.stringify(escaped).slice(1, -1);
    for (const form of [value, escaped, twice, Buffer.from(value).toString('base64'), ...value.split('\n')]) {
      if (form.trim() && text.includes(form.trim())) forms.add(form.trim());
    }
  }
  if (forms.size === 0) return text;
  // A short value is hidden only where it stands alone, or a password of "e" would leave nothing to read.
  const patterns = [...forms]
    .sort((a, b) => b.length - a.length)
    .map((form) => {
      const literal = form.slice(0, 4096).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
      return form.length < 6 ? `(?<![A-Za-z\\d])${literal}(?![A-Za-z\\d])` : literal;
    });
  return text.replace(new RegExp(patterns.join('|'), 'g'), hidden);
}

/** Whatever may be a Secret's value. It goes by the text, since the file at fault may not parse. */
function secretsIn(stage: Stage): string[] {
  const values: string[] = [];
  const collect = (text: string, pattern: RegExp): void => {
    for (const match of text.matchAll(pattern)) values.push((match[1] ?? '').trim().replace(/^["']|["'],?$/g, ''));
  };
  for (const [path, content] of stage.files) {
    if (!/secret/i.test(content.toString('latin1'))) continue;
    const text = decode(content);
    for (const document of text.split(/^---/m).filter((part) => /kind\W+Secret\b/.test(part))) {
      for (const [block] of document.matchAll(/^( *)(data|stringData):.*(\r?\n(\1[ \t].*|(?=\r?\n)))*/gm)) {
        collect(block, /^[ \t]*(?:[^\s:]+:[ \t]+)?(?![|>][-+]?\s*$|\S+:\s*$)(\S.*)$/gm);
      }
      for (const [block] of document.matchAll(/(data|stringData)\W{0,3}:\s*\{[^}]*/g)) collect(block, /:\s*([^,{]+)/g);
    }
    for (const [generators] of text.matchAll(/"secretGenerator":\[.*|"kind":"SecretGenerator".*/g)) {
      collect(generators, /"[^"=]+=((?:[^"\\]|\\.)+)"/g);
      for (const [, reference = ''] of generators.matchAll(/[="](\.\.?\/[^"]+)"/g)) {
        const directory = posix.dirname(path).replace(/\/\.kfkeep-\w+$/, '');
        collect(stage.files.get(posix.join(directory, reference))?.toString() ?? '', /^(?:[\w.-]+=)?(.+)$/gm);
      }
    }
  }
  return values;
}
