import { runLoad } from './load.js';
import { Report } from './report.js';

/** What a suite is given: the options, the report, and systems that are stopped when the suite ends. */
export class Bench {
  report = new Report();
  #cleanups = [];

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

  /** Warms a system up, measures it and records the result. */
  async measure(load, system, plan) {
    const result = await this.#run(load, system, plan);
    this.report.measurement(load, system.name, result);
    return result;
  }

  /**
   * Starts, measures and stops each contender in turn, round after round, so that a slow spell of the machine falls
   * on all alike. Records and gives each one's round of median rate, and NaN for a peer that is left out.
   * A contender is `{ start, load?, plan?, meanwhile? }`.
   */
  async compare(load, plan, contenders) {
    const rounds = contenders.map(() => []);
    for (let round = 0; round < this.options.rounds; round++)
      for (const [position, contender] of contenders.entries())
        await this.scope(async () => {
          const system = await contender.start(this);
          if (system === undefined) return;
          const [result] = await Promise.all([
            this.#run(contender.load ?? load, system, { ...plan, ...contender.plan }),
            contender.meanwhile?.(system),
          ]);
          rounds[position].push({ ...result, name: system.name });
        });
    return rounds.map((results, position) => {
      if (results.length === 0) return { rate: NaN, p50: NaN, p99: NaN };
      const median = results.toSorted((a, b) => a.rate - b.rate)[Math.floor(results.length / 2)];
      this.report.measurement(contenders[position].load ?? load, median.name, median, results);
      return median;
    });
  }

  async #run(load, system, plan) {
    const result = await runLoad(system, { seconds: this.options.seconds, warmup: this.warmup, ...plan });
    this.report.progress(load, system.name, result);
    return result;
  }

  /** In seconds. Node takes two or three to compile its hot path. */
  get warmup() {
    return this.options.seconds < 3 ? 2 : 3;
  }
}
