import { redact } from '../../../engine/objects/mask.ts';

const value = 'a "b" <c>';

test.each([
  ['as it is', value],
  ['in JSON', String.raw`a \"b\" <c>`],
  ["in Go's JSON", String.raw`a \"b\" \u003cc\u003e`],
  ['in JSON inside JSON', String.raw`a \\\"b\\\" <c>`],
  ['in a URL', 'a%20%22b%22%20%3Cc%3E'],
  ['in a form', 'a+%22b%22+%3Cc%3E'],
  ['in base64', Buffer.from(value).toString('base64')],
])('a value, or a line of one, is hidden %s', (_, form) => {
  expect(redact(`got ${form}.`, [value])).toBe('got ***.');
  expect(redact(`got ${form}.`, [`first line\n  ${value}\n`])).toBe('got ***.');
});

test('values that overlap leave no part of either', () => {
  expect(redact('abcdefghi', ['abcdef', 'defghi'])).toBe('***');
});

test('a long value is hidden to its end', () => {
  const long = `${'0123456789'.repeat(1000)}end`;
  expect(redact(`got ${long}`, [long], 1)).toBe('got ***');
});

test('a short value is hidden only on request, and the shortest only as a word', () => {
  expect(redact('true or e, else', ['true', 'e'])).toBe('true or e, else');
  expect(redact('true or e, else', ['true', 'e'], 1)).toBe('*** or ***, else');
});
