// An open call keeps its arguments in memory, and so does the process that takes it over.
import type { Captured } from '../values/captured.js';
import { ExternalRunError } from './errors.js';
import type { OpenCallMemory } from './options.js';

/** About what V8 takes for a call, and for each value in its arguments, besides their text. */
const CALL_BYTES = 1024;
const VALUE_BYTES = 64;

/** One run's part of the memory that several share. */
export class MemoryShare {
  private readonly byCall = new Map<number, number>();
  private used = 0;

  constructor(private readonly memory: OpenCallMemory) {}

  /** Throws unless a call with these arguments may be opened. */
  check(args: Captured): void {
    const bytes = weigh(args);
    const isOwn = this.used > 0 && this.used + bytes > this.memory.perRun;
    if (!isOwn && this.memory.used + bytes <= this.memory.total) return;
    throw new ExternalRunError(
      'too_many_open_calls',
      `the arguments of ${isOwn ? "this run's" : "all runs'"} open calls take all the memory that they may; report results first`,
    );
  }

  take(call: number, args: Captured): void {
    const bytes = weigh(args);
    this.byCall.set(call, bytes);
    this.used += bytes;
    this.memory.used += bytes;
  }

  release(call: number): void {
    const bytes = this.byCall.get(call) ?? 0;
    this.byCall.delete(call);
    this.used -= bytes;
    this.memory.used -= bytes;
  }

  releaseAll(): void {
    for (const call of this.byCall.keys()) this.release(call);
  }
}

function weigh({ bytes, values }: Captured): number {
  return CALL_BYTES + bytes + VALUE_BYTES * values;
}
