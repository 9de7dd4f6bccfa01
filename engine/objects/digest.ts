import { createHash } from 'node:crypto';

/** In hex. */
export function sha256(data: Buffer | string): string {
  return createHash('sha256').update(data).digest('hex');
}

/** Short enough for a label's value. Marks on live objects hold these, so the method is a stored format. */
export function digestOf(value: unknown): string {
  return sha256(JSON.stringify(value)).slice(0, 20);
}
