import { goProgram, startProgram } from './programs.js';
import { cpuSeconds, machineCpuSeconds } from './usage.js';

const MAX_ENTRIES = 50_000_000;

let seriesMade = 0;

/** A fresh series of submissions, whose runs sort after all earlier ones. load/requests.go has the options. */
export const newSeries = (options) => ({ name: `ci-${String(seriesMade++).padStart(3, '0')}`, ...options });

/**
 * Runs the generator once; load/main.go has the plan's members. A system is
 * `{ urls, token?, key?, pids: { server: [], postgres?: [] } }`.
 *
 * Gives the generator's report, with `rate` (entries a second), `cpu` (µs an entry, for each group of `pids`
 * and the generator) and `otherCores` (how much of the machine everything else took meanwhile).
 */
export async function runLoad(system, plan) {
  const { urls, token, key } = system;
  const addresses = urls.map((url) => new URL(url).host);
  const requests = Math.floor(MAX_ENTRIES / (plan.batch ?? 1));
  const generator = startProgram(goProgram('load'), [
    JSON.stringify({ addresses, token, key, requests, series: newSeries(), ...plan }),
  ]);
  const groups = Object.entries(system.pids);
  const usageAtNextLine = async () => {
    await generator.nextLine();
    return [machineCpuSeconds(), ...groups.map(([, pids]) => sum(pids.map(cpuSeconds)))];
  };

  const before = await usageAtNextLine();
  const [machine, ...used] = (await usageAtNextLine()).map((after, i) => Math.max(0, after - before[i]));
  const report = JSON.parse(await generator.nextLine());
  const seconds = [...groups.map(([name], i) => [name, used[i]]), ['generator', report.cpuSeconds]];
  return {
    ...report,
    rate: report.entries / report.seconds,
    cpu: Object.fromEntries(seconds.map(([name, time]) => [name, (time * 1e6) / report.entries])),
    otherCores: Math.max(0, machine - sum(used) - report.cpuSeconds) / report.seconds,
  };
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
