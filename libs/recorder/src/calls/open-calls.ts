import { AsyncLocalStorage } from 'node:async_hooks';
import { clearTimeout, setTimeout } from 'node:timers';

/** A run that is ending does not wait for a result that has lain unread for this long. */
export const UNREAD_MS = 1000;
const POLL_MS = 100;

export interface OpenCall {
  /** Whether its step is in the chain already, so that nothing after it can be marked until it ends. */
  readonly holdsChain: boolean;
  /** Ends it, since the run ends first. */
  abandon(): void;
  /** Set while it goes on only when its caller asks, as a generator does. */
  readonly unreadSince?: number;
}

/** A call whose tool the present code runs for. Timers and sockets keep it for long, so it holds none of the call's data. */
interface Frame {
  readonly calls: OpenCalls;
  readonly index: number;
  readonly outer: Frame | undefined;
}

/** One for all runs, since each that is enabled slows every promise in the process. */
const current = new AsyncLocalStorage<Frame>();
let runs = 0;

/** A run's calls that have begun and not ended, and which of them the present code belongs to. */
export class OpenCalls {
  readonly #byIndex = new Map<number, OpenCall>();
  readonly #waiters = new Set<() => void>();

  constructor() {
    runs++;
  }

  add(index: number, call: OpenCall): void {
    this.#byIndex.set(index, call);
  }

  delete(index: number): void {
    this.#byIndex.delete(index);
    for (const check of this.#waiters) check();
  }

  /** The index of the innermost open call whose tool the present code runs for. */
  parent(where?: (call: OpenCall) => boolean): number | undefined {
    for (let frame = current.getStore(); frame; frame = frame.outer) {
      const call = frame.calls === this ? this.#byIndex.get(frame.index) : undefined;
      if (call && (where?.(call) ?? true)) return frame.index;
    }
    return undefined;
  }

  /** Returns a function that runs code as part of call `index`, which was made by the present code. */
  enter(index: number): <T>(code: () => T) => T {
    let outer = current.getStore();
    while (outer && !outer.calls.#byIndex.has(outer.index)) outer = outer.outer;
    const frame = { calls: this, index, outer };
    return (code) => current.run(frame, code);
  }

  /** Waits for at most `ms`. `condition` is checked whenever a call ends. */
  async until(condition: () => boolean, ms: number): Promise<boolean> {
    if (condition()) return true;
    await new Promise<void>((resolve) => {
      const done = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(check);
        resolve();
      };
      const check = (): void => {
        if (condition()) done();
      };
      const timer = setTimeout(done, ms);
      this.#waiters.add(check);
    });
    return condition();
  }

  /** Gives the open calls `graceMs` to end, and then ends them. Call it once. */
  async close(graceMs: number): Promise<void> {
    const calls = this.#byIndex;
    try {
      for (let left = graceMs; left > 0 && calls.size > 0; left -= POLL_MS) {
        for (const call of calls.values())
          if (performance.now() - (call.unreadSince ?? Infinity) >= UNREAD_MS) call.abandon();
        await this.until(() => calls.size === 0, Math.min(left, POLL_MS));
      }
      for (const call of calls.values()) call.abandon();
    } finally {
      if (--runs === 0) current.disable();
    }
  }
}
