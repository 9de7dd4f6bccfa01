import { runChaos } from './chaos.ts';

test('a short chaos run converges', async () => {
  const lines: string[] = [];
  const report = (line: string) => void lines.push(line);
  const { failures, struck } = await runChaos({ seed: 3, rounds: 3, overlap: 3, report });
  if (failures.length > 0) console.error(lines.join('\n'));
  expect(failures).toEqual([]);
  expect(Object.keys(struck).length).toBeGreaterThan(2);
}, 600_000);
