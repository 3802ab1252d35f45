import { setTimeout as sleep } from 'node:timers/promises';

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

/** A shared call whose runs begin at least `gapMs` apart, however many ask. */
export function pacedCall<Result>(gapMs: number, work: () => Promise<Result>): () => Promise<Result> {
  let begunAt = -Infinity;
  return sharedCall(async () => {
    const early = begunAt + gapMs - performance.now();
    if (early > 0) await sleep(early);
    begunAt = performance.now();
    return work();
  });
}
