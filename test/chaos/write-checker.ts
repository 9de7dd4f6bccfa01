// Like checker.ts, this imports nothing of the product.
import type { ExpectedKfDef } from './expectation.ts';
import type { Write } from './ledger.ts';

/** Finds the writes that should never have been made, even if a later one has undone them. */
export function checkWrites(writes: Write[], kfDef: ExpectedKfDef): string[] {
  const { name, unapprovedUntil, suspensions, mostJobRuns, dataDeletedAt = Infinity } = kfDef;
  const own = writes.filter(({ path }) => path.split('/').at(-1)!.startsWith(`${name}-`));
  // Kubernetes cannot refuse a stalled worker's create, nor its update of an object that has not changed since.
  const timely = own.filter(({ isLate }) => !isLate);
  const findings: string[] = [];

  for (const { type, path, body, at } of own) {
    const value = /"value":"(v\d+)/.exec(body)?.[1] ?? '';
    if (at < (unapprovedUntil.get(value) ?? 0)) findings.push(`approval: ${path} was given ${value} unapproved`);
    if (type === 'delete' && path.includes('/persistentvolumeclaims/') && at < dataDeletedAt)
      findings.push(`data: ${path} was deleted`);
  }
  for (const { type, path, at } of timely) {
    if (suspensions.some(({ from, until }) => from < at && at < until))
      findings.push(`suspension: ${type} of ${path} while ${name} was suspended`);
  }
  for (const [job, most] of mostJobRuns) {
    const runs = timely.filter(({ type, path }) => type === 'create' && path === job).length;
    if (runs > most) findings.push(`job: ${job} ran ${runs} times, and was asked for ${most} times`);
  }
  return findings;
}
