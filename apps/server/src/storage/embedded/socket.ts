import { Duplex } from 'node:stream';
import pg from 'pg';
import type { Priority } from '../connections.js';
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
} from './protocol.js';

/** Messages that are run together: up to a Query, a Sync or a Flush. */
export interface MessageGroup {
  bytes: Buffer;
  effects: SessionEffect[];
}

interface Statement {
  /** What the backend calls it. */
  name: string;
  effects: SessionEffect[];
}

let sockets = 0;

/** What `pg` takes for a socket, along with the state that Postgres would keep for its session. */
export class EmbeddedSocket extends Duplex {
  readonly requests: MessageGroup[] = [];
  /** SQL that restores this connection's settings after RESET ALL. */
  settings = '';
  readonly channels = new Set<string>();

  readonly #id = ++sockets;
  readonly #statements = new Map<string, Statement>();
  #started = false;
  #unread: Buffer = Buffer.alloc(0);
  #messages: Buffer[] = [];
  #effects: SessionEffect[] = [];

  constructor(
    readonly priority: Priority,
    private readonly onRequest: () => void,
  ) {
    super();
  }

  get statementNames(): string[] {
    return Array.from(this.#statements.values(), ({ name }) => name);
  }

  connect(): void {
    process.nextTick(() => this.emit('connect'));
  }
  setNoDelay(): void {}
  setKeepAlive(): void {}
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
      this.#messages.push(this.#translate(message));
      if (!'QSH'.includes(type)) continue;
      this.requests.push({ bytes: Buffer.concat(this.#messages), effects: this.#effects });
      this.#messages = [];
      this.#effects = [];
      this.onRequest();
    }
  }

  /** Notes the message's effects, and gives its statement a name that no other connection uses. */
  #translate(message: Buffer): Buffer {
    const sql = sqlOf(message);
    const offset = statementNameOffset(message);
    if (offset === undefined) {
      if (sql !== undefined) this.#effects.push(...sessionEffectsOf(sql));
      return message;
    }
    const name = stringAt(message, offset);
    const statement = this.#statements.get(name) ?? {
      name: `${this.#id}.${this.#statements.size}`,
      effects: [],
    };
    this.#statements.set(name, statement);
    if (sql !== undefined) statement.effects = sessionEffectsOf(sql);
    if (typeOf(message) === 'B') this.#effects.push(...statement.effects);
    const afterName = message.subarray(message.indexOf(0, offset));
    return frame(typeOf(message), message.subarray(HEADER_BYTES, offset), statement.name, afterName);
  }
}

/** A way in which a statement changes its session. An `unlisten` with no channel is for all. */
type SessionEffect =
  | { kind: 'set' }
  | { kind: 'listen'; channel: string }
  | { kind: 'unlisten'; channel: string | undefined };

const QUOTED_OR_COMMENT = /((?:"[^"]*")+)|'[^']*'|--.*|\/\*[^]*?\*\//g;
const SET = /(?:^|;)\s*(?:SET\s(?!\s*LOCAL\b)|RESET\s)|\bset_config\b/i;
const LISTEN = /(?:^|;)\s*(UN)?LISTEN\s+(?:"((?:[^"]|"")+)"|([\w$]+)|\*)/gi;

/** Read from the text, so a SET or a LISTEN inside a function is not seen. */
function sessionEffectsOf(sql: string): SessionEffect[] {
  const code = sql.replace(QUOTED_OR_COMMENT, ' $1');
  const effects: SessionEffect[] = SET.test(code) ? [{ kind: 'set' }] : [];
  for (const [, unlisten, quoted, bare] of code.matchAll(LISTEN)) {
    const channel = quoted?.replaceAll('""', '"') ?? bare?.toLowerCase();
    if (unlisten) effects.push({ kind: 'unlisten', channel });
    else if (channel !== undefined) effects.push({ kind: 'listen', channel });
  }
  return effects;
}
