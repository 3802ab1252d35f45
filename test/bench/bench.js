import { runLoad } from './load.js';
import { Report } from './report.js';
import { peakMegabytes } from './usage.js';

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
   * on all alike. A contender is `{ start, load?, plan?, meanwhile? }`.
   *
   * Records and gives, for each, the medians of `rate`, `p50` and `p99`, the server's peak `megabytes`, and the
   * `rounds` themselves. The figures are NaN for a peer that is left out.
   */
  async compare(load, plan, contenders) {
    const [results] = await this.compareUnder([{ load, plan }], contenders);
    return results;
  }

  /** As `compare`, but each system serves several `{ load, plan }` in a row. Gives the results of each load. */
  async compareUnder(loads, contenders) {
    const rounds = loads.map(() => contenders.map(() => []));
    for (let round = 0; round < this.options.rounds; round++)
      for (const [position, contender] of contenders.entries())
        await this.scope(async () => {
          const system = await contender.start(this);
          if (system === undefined) return;
          for (const [i, shared] of loads.entries()) {
            const load = contender.load ?? shared.load;
            const [result] = await Promise.all([
              this.#run(load, system, { ...shared.plan, ...contender.plan }),
              contender.meanwhile?.(system),
            ]);
            const megabytes = Math.max(...system.pids.server.map(peakMegabytes));
            rounds[i][position].push({ ...result, load, name: system.name, megabytes });
          }
        });
    return rounds.map((ofLoad) => ofLoad.map((results) => this.#summarize(results)));
  }

  #summarize(rounds) {
    if (rounds.length === 0) return { rate: NaN, p50: NaN, p99: NaN, megabytes: NaN, rounds };
    const medianBy = (key) => rounds.toSorted((a, b) => a[key] - b[key])[Math.floor(rounds.length / 2)];
    const result = {
      ...medianBy('rate'),
      p50: medianBy('p50').p50,
      p99: medianBy('p99').p99,
      megabytes: Math.max(...rounds.map(({ megabytes }) => megabytes)),
      rounds,
    };
    this.report.measurement(result.load, result.name, result, rounds);
    return result;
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
