import { runLoad } from './load.js';
import { Report } from './report.js';

/** What a suite is given: the options, the report, and systems that are stopped when the suite ends. */
export class Bench {
  report = new Report();
  #cleanups = [];
  #shared = new Map();

  constructor(options) {
    this.options = options;
  }

  /** Runs `cleanup` when the innermost scope ends. */
  defer(cleanup) {
    this.#cleanups.push(cleanup);
  }

  /** Stops whatever `work` starts, so that no system's background work falls in another's measurement. */
  async scope(work) {
    const depth = this.#cleanups.length;
    try {
      return await work();
    } finally {
      while (this.#cleanups.length > depth) await this.#cleanups.pop()();
    }
  }

  /** Calls `make(bench)` once a run, for a result that several suites want. */
  once(make) {
    if (!this.#shared.has(make)) this.#shared.set(make, make(this));
    return this.#shared.get(make);
  }

  /** Warms a system up, measures it and records the result. */
  async measure(load, system, plan) {
    const { seconds } = this.options;
    const result = await runLoad(system, { seconds, warmup: this.warmup, ...plan });
    this.report.measurement(load, system.name, result);
    return result;
  }

  /** Starts a system, measures it and stops it. Gives NaN for a peer that is left out. */
  measureFresh(load, start, plan) {
    return this.scope(async () => {
      const system = await start(this);
      return system ? this.measure(load, system, plan) : { rate: NaN, p50: NaN, p99: NaN };
    });
  }

  /** In seconds. Node takes two or three to compile its hot path. */
  get warmup() {
    return this.options.seconds < 3 ? 2 : 3;
  }
}
