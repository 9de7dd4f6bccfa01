import pLimit from 'p-limit';

const requestsPerStep = 8;

/** Works through a list a few at a time. It ends only when all work has, so that no request outlives its step. */
export async function inParallel<T, R>(items: Iterable<T>, work: (item: T) => Promise<R>): Promise<R[]> {
  const limit = pLimit(requestsPerStep);
  let failure: { error: unknown } | undefined;
  const results = await Promise.all(
    [...items].map((item) =>
      limit(() => (failure ? undefined : work(item).catch((error: unknown) => void (failure ??= { error })))),
    ),
  );
  if (failure) throw failure.error;
  return results as R[];
}
