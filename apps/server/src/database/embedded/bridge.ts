import { setImmediate as nextTurn } from 'node:timers/promises';
import pg from 'pg';
import type { Priority } from '../engine.js';
import type { Backend } from './backend.js';
import { Link, type Request } from './link.js';
import { frame, HEADER_BYTES, stringAt, typeOf } from './wire.js';

const IDLE = 'I'.charCodeAt(0);
const CHANGES_SETTINGS = /(^|;)\s*(SET(?!\s+LOCAL\b)|RESET)\s|\bset_config\b/i;
const CHANGES_CHANNELS = /(?:^|;)\s*(UN)?LISTEN\s+(?:"((?:[^"]|"")+)"|([\w$]+)|\*)/gi;
const READ_SETTINGS = `SELECT format('SELECT set_config(%L, %L, false);', name, setting)
  FROM pg_settings WHERE source = 'session' AND name NOT LIKE 'transaction\\_%' ORDER BY name`;

/**
 * Lets many `pg` connections share the one session that PGlite has. A connection holds it from its first
 * message until Postgres reports that no transaction is open; its settings, statement names and
 * notification channels are its own.
 */
export class Bridge {
  /** In the order of their last turns, oldest first. */
  readonly #links = new Set<Link>();
  readonly #departed: Link[] = [];
  #holder: Link | undefined;
  /** The settings in force, or undefined once the holder may have changed them. */
  #settings: string | undefined = '';
  #channelsDropped = false;
  /** Held back until the transaction has ended, as Postgres does. */
  #notifications: Buffer[] = [];
  #running: Promise<void> | undefined;
  #closed = false;

  constructor(private readonly backend: Backend) {}

  connect(priority: Priority): Link {
    const link = new Link(priority, () => this.#wake());
    if (this.#closed) return link.destroy(new Error('the embedded database is closed'));
    this.#links.add(link);
    return link.once('close', () => {
      if (!this.#links.delete(link)) return;
      this.#departed.push(link);
      this.#wake();
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#disconnectAll(new Error('the embedded database is closed'));
    await this.#running;
    await this.backend.close();
  }

  #wake(): void {
    this.#running ??= this.#serve();
  }

  async #serve(): Promise<void> {
    for (;;) {
      // Postgres blocks this thread, so the network gets a turn before each request.
      await nextTurn();
      const step = this.#closed ? undefined : this.#nextStep();
      if (!step) break;
      await step.catch((error: Error) => this.#disconnectAll(error));
    }
    this.#running = undefined;
  }

  #nextStep(): Promise<void> | undefined {
    if (this.#holder?.destroyed) return this.#abandonTransaction();
    if (!this.#holder && this.#departed.length > 0) return this.#forget(this.#departed.pop()!);
    const link = this.#holder ?? this.#nextInLine();
    const request = link?.requests.shift();
    return link && request && this.#run(link, request);
  }

  #nextInLine(): Link | undefined {
    let first: Link | undefined;
    for (const link of this.#links) {
      if (link.requests.length === 0 || link.destroyed) continue;
      if (link.priority === 'urgent') return link;
      first ??= link;
    }
    return first;
  }

  async #run(link: Link, request: Request): Promise<void> {
    if (!this.#holder) await this.#handOver(link);
    if (CHANGES_SETTINGS.test(request.sql)) this.#settings = undefined;
    const answer: Buffer[] = [];
    for (const message of await this.backend.exchange(request.bytes)) {
      (typeOf(message) === 'A' ? this.#notifications : answer).push(message);
    }
    if (!answer.some((message) => typeOf(message) === 'E')) this.#trackChannels(link, request.sql);
    const last = answer.at(-1);
    if (last && typeOf(last) === 'Z' && last[HEADER_BYTES] === IDLE) await this.#release(link);
    link.push(Buffer.concat(answer));
  }

  async #handOver(link: Link): Promise<void> {
    this.#holder = link;
    if (this.#links.delete(link)) this.#links.add(link);
    if (this.#settings === link.settings) return;
    await this.backend.run(`RESET ALL; ${link.settings}`);
    this.#settings = link.settings;
  }

  async #release(link: Link): Promise<void> {
    this.#holder = undefined;
    this.#settings ??= link.settings = (await this.backend.run(READ_SETTINGS)).join('');
    if (this.#channelsDropped) await this.#restoreChannels();
    for (const notification of this.#notifications.splice(0)) {
      // The channel follows the sender's process id.
      const channel = stringAt(notification, HEADER_BYTES + 4);
      for (const listener of this.#links) if (listener.channels.has(channel)) listener.push(notification);
    }
  }

  #trackChannels(link: Link, sql: string): void {
    for (const [, unlisten, quoted, bare] of sql.matchAll(CHANGES_CHANNELS)) {
      const channel = quoted?.replaceAll('""', '"') ?? bare?.toLowerCase();
      if (channel === undefined) link.channels.clear();
      else if (unlisten) link.channels.delete(channel);
      else link.channels.add(channel);
      if (unlisten) this.#channelsDropped = true;
    }
  }

  /** The backend listens to every channel that some connection does. */
  async #restoreChannels(): Promise<void> {
    this.#channelsDropped = false;
    const channels = [...this.#links].flatMap((link) => [...link.channels]);
    const statements = channels.map((channel) => `LISTEN ${pg.escapeIdentifier(channel)};`);
    await this.backend.run(`UNLISTEN *; ${statements.join('')}`);
  }

  async #abandonTransaction(): Promise<void> {
    this.#holder = undefined;
    // A Sync alone would commit a statement that was only flushed; a failed Bind before it prevents that.
    await this.backend.exchange(Buffer.concat([frame('B', '\0abandoned\0\0\0\0\0\0\0'), frame('S')]));
    await this.backend.run('ROLLBACK');
  }

  async #forget(link: Link): Promise<void> {
    const closes = Array.from(link.statements.values(), (name) => frame('C', 'S', name, '\0'));
    await this.backend.exchange(Buffer.concat([...closes, frame('S')]));
    if (link.channels.size > 0) await this.#restoreChannels();
  }

  #disconnectAll(error: Error): void {
    for (const link of this.#links) link.destroy(error);
  }
}
