import { distance } from 'fastest-levenshtein';
import { failed, ProblemError } from '../../kfdef/problem.ts';
import type { Reason } from '../../kfdef/reasons.ts';

export function failure(reason: Reason, message: string): ProblemError {
  return new ProblemError(failed(reason, message));
}

/** Up to three candidates that look like what was wanted, best first. */
export function nearMatches(wanted: string, candidates: string[]): string[] {
  const lower = wanted.toLowerCase();
  return candidates
    .map((candidate) => ({ candidate, edits: distance(lower, candidate.toLowerCase()) }))
    .filter(
      ({ candidate, edits }) =>
        edits <= Math.max(2, wanted.length / 3) || (wanted.length > 2 && candidate.toLowerCase().includes(lower)),
    )
    .sort((a, b) => a.edits - b.edits)
    .slice(0, 3)
    .map(({ candidate }) => candidate);
}

export function quoted(names: Iterable<string>): string {
  const all = [...names];
  const shown = all.slice(0, 10).map((name) => JSON.stringify(name));
  return shown.join(', ') + (all.length > shown.length ? ` and ${all.length - shown.length} more` : '');
}
