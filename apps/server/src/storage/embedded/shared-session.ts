import pg from 'pg';
import type { Backend } from './backend.js';
import { frame, HEADER_BYTES, stringAt, typeOf } from './protocol.js';
import type { EmbeddedSocket, MessageGroup } from './socket.js';

const IDLE = 'I'.charCodeAt(0);
const READ_SETTINGS = `SELECT format('SELECT set_config(%L, %L, false);', name, setting)
  FROM pg_settings WHERE source = 'session' AND name NOT LIKE 'transaction\\_%' ORDER BY name`;

/**
 * Makes the backend's one session seem each connection's own: its transaction, settings, statement names
 * and notification channels. Temporary tables and session-level advisory locks remain common to all.
 */
export class SharedSession {
  /** Has the session, from its first message until Postgres reports that no transaction is open. */
  holder: EmbeddedSocket | undefined;
  /** The settings in force, or undefined once the holder may have changed them. */
  #settings: string | undefined = '';
  #channelsDropped = false;
  /** Held back until the transaction has ended, as Postgres does. */
  readonly #notifications: Buffer[] = [];

  constructor(
    readonly backend: Backend,
    private readonly sockets: ReadonlySet<EmbeddedSocket>,
  ) {}

  async run(socket: EmbeddedSocket, request: MessageGroup): Promise<void> {
    if (!this.holder) await this.#handOver(socket);
    if (request.effects.some((effect) => effect.kind === 'set')) this.#settings = undefined;
    const answer: Buffer[] = [];
    for (const message of await this.backend.exchange(request.bytes)) {
      (typeOf(message) === 'A' ? this.#notifications : answer).push(message);
    }
    if (!answer.some((message) => typeOf(message) === 'E')) this.#trackChannels(socket, request);
    const last = answer.at(-1);
    if (last && typeOf(last) === 'Z' && last[HEADER_BYTES] === IDLE) await this.#release(socket);
    socket.push(Buffer.concat(answer));
  }

  /** Rolls back what a holder that has gone left open. */
  async abandonTransaction(): Promise<void> {
    this.holder = undefined;
    // A Sync alone would commit a statement that was only flushed; a Bind that fails prevents that.
    await this.backend.exchange(Buffer.concat([frame('B', '\0abandoned\0\0\0\0\0\0\0'), frame('S')]));
    await this.backend.run('ROLLBACK');
  }

  /** Frees what a closed connection had prepared or listened to. */
  async forget(socket: EmbeddedSocket): Promise<void> {
    const closes = socket.statementNames.map((name) => frame('C', 'S', name, '\0'));
    await this.backend.exchange(Buffer.concat([...closes, frame('S')]));
    if (socket.channels.size > 0) await this.#restoreChannels();
  }

  async #handOver(socket: EmbeddedSocket): Promise<void> {
    this.holder = socket;
    if (this.#settings === socket.settings) return;
    await this.backend.run(`RESET ALL; ${socket.settings}`);
    this.#settings = socket.settings;
  }

  async #release(socket: EmbeddedSocket): Promise<void> {
    this.#settings ??= socket.settings = (await this.backend.run(READ_SETTINGS)).join('');
    if (this.#channelsDropped) await this.#restoreChannels();
    this.holder = undefined;
    for (const notification of this.#notifications.splice(0)) {
      // The channel follows the sender's process id.
      const channel = stringAt(notification, HEADER_BYTES + 4);
      for (const listener of this.sockets) if (listener.channels.has(channel)) listener.push(notification);
    }
  }

  #trackChannels(socket: EmbeddedSocket, { effects }: MessageGroup): void {
    for (const effect of effects) {
      if (effect.kind === 'listen') socket.channels.add(effect.channel);
      if (effect.kind !== 'unlisten') continue;
      if (effect.channel === undefined) socket.channels.clear();
      else socket.channels.delete(effect.channel);
      this.#channelsDropped = true;
    }
  }

  /** The backend listens to every channel that some connection does. */
  async #restoreChannels(): Promise<void> {
    this.#channelsDropped = false;
    const channels = [...this.sockets].flatMap((socket) => [...socket.channels]);
    const statements = channels.map((channel) => `LISTEN ${pg.escapeIdentifier(channel)};`);
    await this.backend.run(`UNLISTEN *; ${statements.join('')}`);
  }
}
