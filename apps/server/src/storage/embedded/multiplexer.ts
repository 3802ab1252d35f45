import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Priority } from '../connections.js';
import type { Backend } from './backend.js';
import { SharedSession } from './shared-session.js';
import { EmbeddedSocket } from './socket.js';

/** An open transaction stops every other connection, so one that has gone quiet is ended. */
const IDLE_HOLDER_MS = 10_000;
/** A start that fails blocks the thread for a while, so it is not tried again for each query. */
const RESTART_PAUSE_MS = 2_000;

/** Lets many `pg` connections take turns at PGlite's one backend, and replaces that if it crashes. */
export class Multiplexer {
  /** In the order of their last turns, oldest first. */
  readonly #sockets = new Set<EmbeddedSocket>();
  readonly #departed: EmbeddedSocket[] = [];
  #session: SharedSession;
  #failedRestart: { at: number; error: unknown } | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #running: Promise<void> | undefined;
  #closed = false;

  constructor(
    backend: Backend,
    private readonly restart: () => Promise<Backend>,
  ) {
    this.#session = new SharedSession(backend, this.#sockets);
  }

  connect(priority: Priority): EmbeddedSocket {
    const socket = new EmbeddedSocket(priority, () => this.#wake());
    if (this.#closed) return socket.destroy(new Error('the embedded database is closed'));
    this.#sockets.add(socket);
    return socket.once('close', () => {
      if (!this.#sockets.delete(socket)) return;
      this.#departed.push(socket);
      this.#wake();
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#disconnectAll();
    await this.#running;
    clearTimeout(this.#idleTimer);
    await this.#session.backend.close();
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
      clearTimeout(this.#idleTimer);
      this.#idleTimer = undefined;
      await step.catch((error: Error) => this.#fail(error));
    }
    this.#running = undefined;
    const { holder } = this.#session;
    if (!holder) return;
    const end = (): void => void holder.destroy(new Error('its transaction was left idle for too long'));
    this.#idleTimer ??= setTimeout(end, IDLE_HOLDER_MS);
  }

  #nextStep(): Promise<void> | undefined {
    const session = this.#session;
    if (session.backend.crashed) return this.#nextInLine() && this.#recover();
    if (session.holder?.destroyed) return session.abandonTransaction();
    if (!session.holder && this.#departed.length > 0) return session.forget(this.#departed.pop()!);
    const socket = session.holder ?? this.#nextInLine();
    const request = socket?.requests.shift();
    if (!socket || !request) return undefined;
    this.#sockets.delete(socket);
    this.#sockets.add(socket);
    return session.run(socket, request);
  }

  #nextInLine(): EmbeddedSocket | undefined {
    let first: EmbeddedSocket | undefined;
    for (const socket of this.#sockets) {
      if (socket.requests.length === 0 || socket.destroyed) continue;
      if (socket.priority === 'urgent') return socket;
      first ??= socket;
    }
    return first;
  }

  async #recover(): Promise<void> {
    const failed = this.#failedRestart;
    if (failed && performance.now() - failed.at < RESTART_PAUSE_MS) throw failed.error;
    try {
      this.#session = new SharedSession(await this.restart(), this.#sockets);
    } catch (error) {
      this.#failedRestart = { at: performance.now(), error };
      throw error;
    }
  }

  #fail(error: Error): void {
    const session = this.#session;
    if (session.holder && !session.backend.crashed) return void session.holder.destroy(error);
    session.holder = undefined;
    this.#disconnectAll(error);
  }

  #disconnectAll(error?: Error): void {
    for (const socket of this.#sockets) socket.destroy(error);
    this.#sockets.clear();
    this.#departed.length = 0;
  }
}
