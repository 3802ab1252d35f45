import { setFlagsFromString } from 'node:v8';

/** These flags are read at each collection, so they may be set while running. */
export function tuneGarbageCollector(): void {
  // A request outlives a collection or two while it waits for its commit. V8 would conclude that all requests
  // live long, allocate them in the old generation, and so keep their garbage until a full collection.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // By default the heap may grow to four times what is live.
  setFlagsFromString('--heap-growing-percent=80');
  // Helper threads cost more than they save, on cores that Postgres needs.
  setFlagsFromString('--no-parallel-scavenge');
}
