/** Ends a command with a message on stderr and no stack: 1 if the work failed, 2 for bad input or usage, 130 after Ctrl-C. */
export class CommandError extends Error {
  override readonly name = 'CommandError';

  /** A list is printed a line each. */
  constructor(
    message: string | string[],
    readonly exitCode: 1 | 2 | 130,
    options?: ErrorOptions,
  ) {
    super([message].flat().join('\n'), options);
  }
}
