// Turns kustomize's errors, which are long and quote their input, into ones that may go into a status or a log.
import { posix } from 'node:path';
import { hidden, redact } from '../objects/mask.ts';
import type { Stage } from './stage.ts';
import { decode } from './yaml.ts';

export function diagnose(stderr: string, stage: Stage, directory: string, sensitive: Iterable<string>): string {
  const error = stderr.slice(Math.max(0, stderr.search(/^(Error|panic): /m))).replace(/^Error: /, '');
  // Each level of bases wraps the error once more. The innermost names the directory at fault.
  const innermost = [...error.matchAll(/recursed accumulation of path '([^']*)': /g)].at(-1);
  const where = innermost ? stage.explainPaths(`in ${innermost[1]}: `, directory) : '';
  const cause = rewrites.reduce(
    (text, [pattern, replacement]) => text.replace(pattern, replacement),
    innermost ? error.slice(innermost.index + innermost[0].length) : error,
  );
  const masked = redact(stage.explainPaths(cause, directory), [...sensitive, ...secretsIn(stage)], 1);
  const message = (where + masked).replace(/\s+/g, ' ').trim();
  return message.length > 1500 ? `${message.slice(0, 1000)} … ${message.slice(-500)}` : message;
}

/**
 * Drops noise, and the forms in which kustomize and Go print their input: folded or cut, a value escapes `redact`.
 * A quotation may lack its end, since only the start of a long message is kept.
 */
const rewrites: [RegExp, string][] = [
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

/** Every text that may be a Secret's value. It searches the raw files, since the file at fault may not parse. */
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
