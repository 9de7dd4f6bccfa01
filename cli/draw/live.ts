import { stripVTControlCharacters } from 'node:util';
import { widthOf } from './text.ts';

export function isLive(stream: { isTTY?: boolean }): boolean {
  return stream.isTTY === true && process.env.TERM !== 'dumb';
}

/** The last lines of a terminal, which are drawn again in place. */
export class LiveArea {
  #lines: string[] = [];

  constructor(private readonly stream: { columns: number; rows: number; write(text: string): unknown }) {}

  /** What scrolls off the top cannot be erased, so no more is drawn. */
  get height(): number {
    return Math.max(1, (this.stream.rows || 24) - 1);
  }

  /** Replaces the area. The lines of `above` stay for good. */
  draw(lines: string[], above: string[] = []): void {
    let room = this.height;
    const shown = lines.filter((line) => (room -= this.#rowsOf(line)) >= 0);
    if (above.length === 0 && shown.join('\n') === this.#lines.join('\n')) return;
    // Counted at today's width: a terminal wraps the old lines anew when it is resized.
    const rows = this.#lines.reduce((sum, line) => sum + this.#rowsOf(line), 0);
    // The first row is erased apart: some terminals copy the screen to scrollback when it is cleared from its top.
    const erase = rows > 0 ? `\r\x1b[${rows}A\x1b[2K\x1b[B\x1b[J\x1b[A` : '';
    this.stream.write(erase + [...above, ...shown].map((line) => `${line}\n`).join(''));
    this.#lines = shown;
  }

  #rowsOf(line: string): number {
    return Math.max(1, Math.ceil(widthOf(stripVTControlCharacters(line)) / (this.stream.columns || 80)));
  }
}
