/**
 * Lets any number of callers share one run of `work` at a time. A caller never joins a run that has already
 * begun, whose answer could be older than the caller's question.
 */
export function sharedCall<Result>(work: () => Promise<Result>): () => Promise<Result> {
  let latest: Promise<unknown> = Promise.resolve();
  let next: Promise<Result> | undefined;
  const begin = (): Promise<Result> => {
    next = undefined;
    return work();
  };
  return () => (next ??= latest = latest.then(begin, begin));
}
