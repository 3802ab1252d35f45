export interface Deferred<T> {
  readonly promise: Promise<T>;
  readonly resolve: (value: T) => void;
}

/** Promise.withResolvers, which Node 20 lacks. */
export function deferred<T = void>(): Deferred<T> {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((settle) => (resolve = settle));
  return { promise, resolve };
}

/** Waits for the first of `events`, but no longer than `ms`. */
export async function waitAtMost(ms: number, ...events: readonly Promise<unknown>[]): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  try {
    await Promise.race([...events, new Promise((resolve) => (timer = setTimeout(resolve, ms)))]);
  } finally {
    clearTimeout(timer);
  }
}

/** A queue with one reader, who waits while it is empty. */
export class Inbox<T> {
  readonly #items: T[] = [];
  #filled = deferred();

  put(item: T): void {
    this.#items.push(item);
    this.#filled.resolve();
  }

  async take(): Promise<T> {
    if (this.#items.length === 0) await (this.#filled = deferred()).promise;
    return this.#items.shift()!;
  }
}
