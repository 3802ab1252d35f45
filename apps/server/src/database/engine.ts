import type pg from 'pg';

/** Who goes first where connections must take turns. */
export type Priority = 'urgent' | 'ordinary';

/** What `pg` connects to: a Postgres server, or the embedded database. */
export interface Engine {
  readonly embedded: boolean;
  clientConfig(priority: Priority): pg.ClientConfig;
  upkeep(): Promise<void>;
  close(): Promise<void>;
}
