// A database at a distance, by way of the relay in delay/.
import pg from 'pg';
import { goProgram, startServer } from '../programs.js';
import { figure } from '../report.js';
import { startDatabase } from './postgres.js';

const QUERIES = 300;

/** Gives a URL that reaches the same database with a round trip `ms` longer. */
export async function startDelay(bench, databaseUrl, ms) {
  const url = new URL(databaseUrl);
  const relay = await startServer(goProgram('delay'), [url.host, `${ms / 2}ms`]);
  bench.defer(relay.stop);
  url.host = new URL(relay.url).host;
  return { url: url.href, pid: relay.pid };
}

/** Reports what a delay of `ms` comes to in fact. */
export const reportRoundTrip = (bench, measure, ms) =>
  bench.scope(async () => {
    const { url } = await startDatabase(bench);
    const direct = await roundTrip(url);
    const { p50, p99 } = await roundTrip((await startDelay(bench, url, ms)).url);
    const figures = `p99 ${figure(p99)} ms; ${figure(direct.p50)} ms without the relay`;
    bench.report.value(measure, ' ms', p50, figures);
  });

async function roundTrip(url) {
  const client = new pg.Client(url);
  await client.connect();
  const times = [];
  while (times.length < QUERIES) {
    const start = performance.now();
    await client.query('SELECT 1');
    times.push(performance.now() - start);
  }
  await client.end();
  times.sort((a, b) => a - b);
  return { p50: times[Math.floor(0.5 * QUERIES)], p99: times[Math.floor(0.99 * QUERIES)] };
}
