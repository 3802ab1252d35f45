import type pg from 'pg';

/** The database cannot do the work now, and may later. If this ends a write, its outcome is unknown. */
export class DatabaseUnavailableError extends Error {
  override readonly name = 'DatabaseUnavailableError';

  constructor(cause: unknown) {
    super(`the database is unavailable: ${reasonOf(cause)}`, { cause });
  }
}

export function reasonOf(cause: unknown): string {
  // A host with several addresses fails with one error for each, and no message of its own.
  if (cause instanceof AggregateError) return cause.errors.map(reasonOf).join('; ');
  // What Emscripten throws has a message, but is no Error.
  return (cause as Partial<Error> | undefined)?.message ?? String(cause);
}

// SQLSTATE classes: connection, resources (disk, memory), operator intervention (shutdown, statement
// time-out), system (I/O). Then: read-only, idle or transaction time-out, conflict with recovery or
// with another transaction, lock time-out.
const OUTAGE = /^(08|53|57|58|25006|25P03|25P04|40001|40P01|55P03)/;

/** Whether an error that the server sent is about its own state, rather than about the statement. */
export function isOutage(error: pg.DatabaseError): boolean {
  // A migration by another instance has changed the columns of a statement that this connection prepared.
  if (error.routine === 'RevalidateCachedQuery') return true;
  return OUTAGE.test(error.code ?? '') || error.severity === 'FATAL' || error.severity === 'PANIC';
}
