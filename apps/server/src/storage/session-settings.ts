export type Role = 'writer' | 'readers' | 'control' | 'background' | 'migrations';

const STATEMENT_TIMEOUT_MS = 15_000;
/** Past the server's own time-out, which does not limit a commit. A dead connection is found sooner, by its detector. */
export const SILENCE_MS = STATEMENT_TIMEOUT_MS + 2_000;

// Plans are made once, perhaps while the log is empty, and must still be index scans when it is huge.
const PLANNER = {
  jit: 'off',
  enable_seqscan: 'off',
  enable_bitmapscan: 'off',
  plan_cache_mode: 'force_generic_plan',
};

const timeouts = (idleInTransaction: number): object => ({
  statement_timeout: STATEMENT_TIMEOUT_MS,
  lock_timeout: 10_000,
  idle_in_transaction_session_timeout: idleInTransaction,
});

const TIMEOUTS: Record<Role, object> = {
  // An instance that stalls while it holds the head row stops every other.
  writer: timeouts(3_000),
  readers: timeouts(15_000),
  control: timeouts(15_000),
  background: timeouts(15_000),
  migrations: { statement_timeout: 0, lock_timeout: 0, idle_in_transaction_session_timeout: 0 },
};

// A session whose client has gone silent would keep its place among max_connections for over two hours.
const KEEP_ALIVE = { tcp_keepalives_idle: 60, tcp_keepalives_interval: 10 };

// Only remote_apply promises more than `on`.
const DURABLE_COMMITS = `SELECT set_config('synchronous_commit', 'on', false)
  WHERE current_setting('synchronous_commit') <> 'remote_apply'`;

/** What a new connection runs first. Sent as SQL, so that it overrides the URL's and the role's settings. */
export function sessionSetUp(role: Role, embedded: boolean, readOnly: boolean): string {
  const settings = {
    // Whoever has waited for a lock must then see what its holder committed.
    default_transaction_isolation: 'read committed',
    ...(role !== 'migrations' && PLANNER),
    // The embedded database runs in this thread, where no timer can interrupt it.
    ...(!embedded && { ...TIMEOUTS[role], ...KEEP_ALIVE }),
    ...(readOnly && { default_transaction_read_only: 'on' }),
  };
  const statements = Object.entries(settings).map(([name, value]) => `SET ${name} = '${value}'`);
  return [...statements, DURABLE_COMMITS].join('; ');
}
