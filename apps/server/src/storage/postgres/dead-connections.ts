import type { Socket } from 'node:net';
import pg from 'pg';
import { reasonOf } from '#service';
import { DatabaseUnavailableError } from '../connections.js';
import { CONNECT_TIMEOUT_MS, ServerClient, sessionName, type ServerConfig } from './client.js';

// Time is counted in ticks, so that a pause of this process is not blamed on the database.
const TICK_MS = 500;
const ASK_AFTER = 4;
const UNREADY_AFTER = 6;
const GIVE_UP_AFTER = 12;
/** By how much the counts of two connections that were cut at one moment can differ. */
const SLACK = 2;

// A session that waits for its client has answered already, or never got the statement.
const AT_WORK = `SELECT ${sessionName('pid')} AS session FROM pg_stat_activity
  WHERE datname = current_database() AND wait_event_type IS DISTINCT FROM 'Client'`;

interface Activity {
  bytesRead: number;
  /** Ticks since it last showed life. */
  silentTicks: number;
  /** Those of them in which it owed an answer. */
  waited: number;
}

/**
 * Tells a connection whose packets are dropped from one whose statement is slow, by asking the server over a new
 * connection whether that session is at work. It never cancels a statement: a commit that was cancelled while it
 * waited for a standby would be reported as a success.
 */
export class DeadConnectionDetector {
  readonly #clients = new Map<ServerClient, Activity>();
  readonly #timer = setInterval(() => this.#tick(), TICK_MS).unref();
  #probe: ServerClient | undefined;
  /** Why the last question did not reach the server. */
  #unreachable: Error | undefined;

  constructor(
    private readonly config: ServerConfig,
    private readonly onWarning: (message: string) => void,
  ) {}

  /** Call before connecting. Throws while new connections get no answer, or each caller in a queue would wait anew. */
  add(client: ServerClient): void {
    if (this.#unreachable) throw this.#unreachable;
    this.#clients.set(client, { bytesRead: 0, silentTicks: 0, waited: 0 });
    client.once('end', () => this.#clients.delete(client));
  }

  /** Throws while a connection seems to have gone silent. */
  check(): void {
    if (this.#longestWait() >= UNREADY_AFTER) throw new DatabaseUnavailableError(silence(UNREADY_AFTER));
  }

  close(): void {
    clearInterval(this.#timer);
    this.#probe?.destroy();
  }

  #tick(): void {
    for (const [client, activity] of this.#clients) {
      const { bytesRead } = client.connection.stream as Socket;
      activity.silentTicks = bytesRead === activity.bytesRead ? activity.silentTicks + 1 : 0;
      activity.waited = activity.silentTicks === 0 || client.readyForQuery ? 0 : activity.waited + 1;
      activity.bytesRead = bytesRead;
    }
    const waited = this.#longestWait();
    if (waited >= GIVE_UP_AFTER) this.#giveUp();
    if ((waited >= ASK_AFTER || this.#unreachable) && this.#probe === undefined) void this.#ask();
  }

  #longestWait(): number {
    return Math.max(0, ...[...this.#clients.values()].map(({ waited }) => waited));
  }

  /** What cut one connection may have cut all that have not been heard since, and each would cost the same wait. */
  #giveUp(): void {
    const quiet = [...this.#clients].filter(([, { silentTicks }]) => silentTicks >= GIVE_UP_AFTER - SLACK);
    this.onWarning(
      `a database connection has gone silent; ${quiet.length} were closed, and will be replaced`,
    );
    for (const [client] of quiet) client.destroy(silence(GIVE_UP_AFTER));
  }

  async #ask(): Promise<void> {
    const probe = (this.#probe = new ServerClient({ ...this.config, application_name: 'holdfast watch' }));
    const deadline = setTimeout(() => probe.destroy(new Error('timeout expired')), CONNECT_TIMEOUT_MS);
    try {
      await probe.connect();
      const { rows } = await probe.query<{ session: string }>(AT_WORK);
      this.#unreachable = undefined;
      for (const [client, activity] of this.#clients)
        if (rows.some(({ session }) => session === client.session))
          activity.silentTicks = activity.waited = 0;
      await probe.end();
    } catch (error) {
      // A server that refuses, perhaps for want of room, says so quickly to everyone.
      const cause = new Error(`new connections fail: ${reasonOf(error)}`);
      this.#unreachable = error instanceof pg.DatabaseError ? undefined : cause;
      for (const client of this.#clients.keys())
        if (this.#unreachable && client.session === undefined) client.destroy(cause);
    } finally {
      clearTimeout(deadline);
      probe.destroy();
      this.#probe = undefined;
    }
  }
}

function silence(ticks: number): Error {
  return new Error(`a connection has been silent for ${(ticks * TICK_MS) / 1000} s`);
}
