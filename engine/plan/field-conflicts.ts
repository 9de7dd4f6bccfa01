import { formatDuration } from '../../kfdef/duration.ts';
import { failed, type Problem } from '../../kfdef/problem.ts';
import { isHandTool } from '../objects/ownership/managers.ts';
import type { Entry } from '../store/record.ts';
import type { Drift } from './inspect.ts';

type Repairs = NonNullable<Entry['repairs']>;

const longestPauseMs = 600_000;

/** A controller that undoes three repairs is in conflict with us. Manual edits and deletions get a higher limit. */
function repairLimitFor(by: string): { repairs: number; withinMs: number } {
  return by && !isHandTool(by) ? { repairs: 3, withinMs: 300_000 } : { repairs: 100, withinMs: 5000 };
}

function pauseAfter({ by, count }: Repairs): number {
  const excess = count - repairLimitFor(by).repairs;
  return excess < 0 ? 0 : Math.min(longestPauseMs, 30_000 * 2 ** excess);
}

/** The count after one more repair, or why that repair should wait. */
export function nextRepair(last: Repairs | undefined, drift: Drift, now: number): Repairs | Problem {
  const by = drift.by ?? '';
  if (last?.by !== by) return { by, count: 1, time: now };
  const retryAfterMs = last.time + pauseAfter(last) - now;
  if (retryAfterMs <= 0)
    return { by, count: -retryAfterMs > repairLimitFor(by).withinMs ? 1 : last.count + 1, time: now };
  const conflict = by ? `field manager "${by}" keeps changing it` : `it keeps being ${drift.how}`;
  const remedy = `stop that, or list the field in spec.ignore; repairs pause for ${formatDuration(pauseAfter(last))}`;
  return { ...failed('FieldConflict', `${conflict}: ${remedy}`), retryAfterMs };
}
