import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Priority } from '../engine.js';
import type { Backend } from './backend.js';
import { Link } from './link.js';
import { SharedSession } from './shared-session.js';

/** An open transaction stops every other connection, so one that has gone quiet is ended. */
const IDLE_HOLDER_MS = 10_000;
/** A start that fails blocks the thread for a while, so it is not tried again for each query. */
const RESTART_PAUSE_MS = 2_000;

/** Lets many `pg` connections take turns at PGlite's one backend, and replaces that if it crashes. */
export class Bridge {
  /** In the order of their last turns, oldest first. */
  readonly #links = new Set<Link>();
  readonly #departed: Link[] = [];
  #session: SharedSession;
  #failedRestart: { at: number; error: unknown } | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #running: Promise<void> | undefined;
  #closed = false;

  constructor(
    backend: Backend,
    private readonly restart: () => Promise<Backend>,
  ) {
    this.#session = new SharedSession(backend, this.#links);
  }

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
    const link = session.holder ?? this.#nextInLine();
    const request = link?.requests.shift();
    if (!link || !request) return undefined;
    this.#links.delete(link);
    this.#links.add(link);
    return session.run(link, request);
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

  async #recover(): Promise<void> {
    const failed = this.#failedRestart;
    if (failed && performance.now() - failed.at < RESTART_PAUSE_MS) throw failed.error;
    try {
      this.#session = new SharedSession(await this.restart(), this.#links);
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
    for (const link of this.#links) link.destroy(error);
    this.#links.clear();
    this.#departed.length = 0;
  }
}
