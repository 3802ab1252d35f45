import { Duplex } from 'node:stream';
import pg from 'pg';
import type { Priority } from '../engine.js';
import {
  frame,
  HEADER_BYTES,
  split,
  sqlOf,
  startupParameters,
  statementNameOffset,
  stringAt,
  typeOf,
  WELCOME,
} from './wire.js';

/** Messages that are run together: up to a Query, a Sync or a Flush. */
export interface Request {
  bytes: Buffer;
  /** The SQL that these messages introduce. */
  sql: string;
}

let links = 0;

/** What `pg` takes for a socket, along with the state that Postgres would keep for its session. */
export class Link extends Duplex {
  readonly requests: Request[] = [];
  /** SQL that restores this connection's settings after RESET ALL. */
  settings = '';
  readonly channels = new Set<string>();
  /** The backend's name for each statement that this connection has named. */
  readonly statements = new Map<string, string>();

  readonly #id = ++links;
  #started = false;
  #unread: Buffer = Buffer.alloc(0);
  #messages: Buffer[] = [];
  #sql = '';

  constructor(
    readonly priority: Priority,
    private readonly onRequest: () => void,
  ) {
    super();
  }

  connect(): void {
    process.nextTick(() => this.emit('connect'));
  }
  setNoDelay(): void {}
  ref(): void {}
  unref(): void {}

  override _read(): void {}

  override _final(done: () => void): void {
    done();
    this.destroy();
  }

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    if (this.#started) this.#receive(chunk);
    else this.#start(chunk);
    done();
  }

  #start(message: Buffer): void {
    this.#started = true;
    const options = startupParameters(message).get('options') ?? '';
    // Options are "-c name=value", where a backslash protects the next character.
    this.settings = Array.from(options.matchAll(/(?:-c\s*|--)([\w.]+)=((?:\\.|\S)*)/g), ([, name, value]) => {
      const literal = pg.escapeLiteral(value!.replace(/\\(.)/g, '$1'));
      return `SELECT set_config('${name}', ${literal}, false);`;
    }).join('');
    process.nextTick(() => this.push(WELCOME));
  }

  #receive(chunk: Buffer): void {
    const { messages, rest } = split(this.#unread.length ? Buffer.concat([this.#unread, chunk]) : chunk);
    this.#unread = rest;
    for (const message of messages) {
      const type = typeOf(message);
      // Terminate would end the session that all connections share.
      if (type === 'X') continue;
      this.#sql += sqlOf(message) ?? '';
      this.#messages.push(this.#renameStatement(message));
      if (!'QSH'.includes(type)) continue;
      this.requests.push({ bytes: Buffer.concat(this.#messages), sql: this.#sql });
      this.#messages = [];
      this.#sql = '';
      this.onRequest();
    }
  }

  /** All connections share one set of statement names, so each gets names of its own. */
  #renameStatement(message: Buffer): Buffer {
    const offset = statementNameOffset(message);
    if (offset === undefined) return message;
    const name = stringAt(message, offset);
    let unique = this.statements.get(name);
    if (unique === undefined) this.statements.set(name, (unique = `${this.#id}.${this.statements.size}`));
    const [before, after] = [
      message.subarray(HEADER_BYTES, offset),
      message.subarray(message.indexOf(0, offset)),
    ];
    return frame(typeOf(message), before, unique, after);
  }
}
