import pg from 'pg';
import type { Backend } from './backend.js';
import type { Link, Request } from './link.js';
import { frame, HEADER_BYTES, stringAt, typeOf } from './wire.js';

const IDLE = 'I'.charCodeAt(0);
const READ_SETTINGS = `SELECT format('SELECT set_config(%L, %L, false);', name, setting)
  FROM pg_settings WHERE source = 'session' AND name NOT LIKE 'transaction\\_%' ORDER BY name`;

/**
 * Makes the backend's one session seem each connection's own: its transaction, settings, statement names
 * and notification channels. Temporary tables and session-level advisory locks remain common to all.
 */
export class SharedSession {
  /** Has the session, from its first message until Postgres reports that no transaction is open. */
  holder: Link | undefined;
  /** The settings in force, or undefined once the holder may have changed them. */
  #settings: string | undefined = '';
  #channelsDropped = false;
  /** Held back until the transaction has ended, as Postgres does. */
  readonly #notifications: Buffer[] = [];

  constructor(
    readonly backend: Backend,
    private readonly links: ReadonlySet<Link>,
  ) {}

  async run(link: Link, request: Request): Promise<void> {
    if (!this.holder) await this.#handOver(link);
    if (request.effects.some((effect) => effect.kind === 'set')) this.#settings = undefined;
    const answer: Buffer[] = [];
    for (const message of await this.backend.exchange(request.bytes)) {
      (typeOf(message) === 'A' ? this.#notifications : answer).push(message);
    }
    if (!answer.some((message) => typeOf(message) === 'E')) this.#trackChannels(link, request);
    const last = answer.at(-1);
    if (last && typeOf(last) === 'Z' && last[HEADER_BYTES] === IDLE) await this.#release(link);
    link.push(Buffer.concat(answer));
  }

  /** Rolls back what a holder that has gone left open. */
  async abandonTransaction(): Promise<void> {
    this.holder = undefined;
    // A Sync alone would commit a statement that was only flushed; a Bind that fails prevents that.
    await this.backend.exchange(Buffer.concat([frame('B', '\0abandoned\0\0\0\0\0\0\0'), frame('S')]));
    await this.backend.run('ROLLBACK');
  }

  /** Frees what a closed connection had prepared or listened to. */
  async forget(link: Link): Promise<void> {
    const closes = link.statementNames.map((name) => frame('C', 'S', name, '\0'));
    await this.backend.exchange(Buffer.concat([...closes, frame('S')]));
    if (link.channels.size > 0) await this.#restoreChannels();
  }

  async #handOver(link: Link): Promise<void> {
    this.holder = link;
    if (this.#settings === link.settings) return;
    await this.backend.run(`RESET ALL; ${link.settings}`);
    this.#settings = link.settings;
  }

  async #release(link: Link): Promise<void> {
    this.#settings ??= link.settings = (await this.backend.run(READ_SETTINGS)).join('');
    if (this.#channelsDropped) await this.#restoreChannels();
    this.holder = undefined;
    for (const notification of this.#notifications.splice(0)) {
      // The channel follows the sender's process id.
      const channel = stringAt(notification, HEADER_BYTES + 4);
      for (const listener of this.links) if (listener.channels.has(channel)) listener.push(notification);
    }
  }

  #trackChannels(link: Link, { effects }: Request): void {
    for (const effect of effects) {
      if (effect.kind === 'listen') link.channels.add(effect.channel);
      if (effect.kind !== 'unlisten') continue;
      if (effect.channel === undefined) link.channels.clear();
      else link.channels.delete(effect.channel);
      this.#channelsDropped = true;
    }
  }

  /** The backend listens to every channel that some connection does. */
  async #restoreChannels(): Promise<void> {
    this.#channelsDropped = false;
    const channels = [...this.links].flatMap((link) => [...link.channels]);
    const statements = channels.map((channel) => `LISTEN ${pg.escapeIdentifier(channel)};`);
    await this.backend.run(`UNLISTEN *; ${statements.join('')}`);
  }
}
