import { sha256, toHex, utf8 } from '#tlog';
import { Monitor } from '#monitor';
import { FIRST_TIME, MemoryLog } from './memory-log.js';
import { temporaryFolder } from './temporary-folder.js';

export const HOUR = 3_600_000;
export const rootOf = (name) => toHex(sha256(String(name)));

/** Appends seals of new runs. `salt` makes them differ from a twin's. */
export function grow(log, count, salt = '') {
  for (let i = 0; i < count; i++) {
    log.append({ recorder: 'ci', run: `filler/${log.size}`, root: rootOf(salt + log.size) });
  }
  return log;
}

/** A `MemoryLog`'s static files. */
export const fileOf = (log, path) => (path === 'checkpoint' ? utf8(log.checkpoint()) : log.tile(path));

/** A log that can be swapped or tampered with, and a state folder in which each `poll` is a new run of the monitor. */
export class MonitorScene {
  folder = temporaryFolder();
  now = FIRST_TIME;
  /** What the last run printed, and the paths that it read. */
  printed = [];
  requests = [];
  serve = (_path, honest) => honest;

  constructor(log = new MemoryLog()) {
    this.log = log;
    this.trust = log.trust();
  }

  open(options = {}) {
    const read = async (path) => {
      this.requests.push(path);
      return this.serve(path, fileOf(this.log, path));
    };
    return Monitor.open({
      folder: this.folder,
      log: { location: 'the test log', read },
      trust: this.trust,
      watched: new Set(),
      maxOpenMs: HOUR,
      maxStallMs: 24 * HOUR,
      now: () => this.now,
      print: async (alerts) => void this.printed.push(...alerts),
      ...options,
    });
  }

  async poll(options) {
    this.printed = [];
    this.requests = [];
    const monitor = await this.open(options);
    return monitor.poll().finally(() => monitor.close());
  }
}
