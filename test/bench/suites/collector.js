// What gating a call through the run API adds: its request and its result, one after the other on one connection.
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { startCollector } from '../../support/collector-process.js';
import { startServer } from '../programs.js';
import { figure } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';

const WARM_UP_CALLS = 2000;
const POLICY = `schema_version = 2
default = "allow"

[[rules]]
id = "large-refund"
tool_pattern = "pay.refund"
when = "args.cents > 10000"
verdict = "block"
reason = "a large refund needs approval"
`;
const BARE_SERVER = `const server = require('node:http').createServer((request, response) =>
  request.resume().on('end', () => response.end('{"call":0,"verdict":"allow"}')));
server.listen(0, '127.0.0.1', () => console.log(JSON.stringify({ url: 'http://127.0.0.1:' + server.address().port })));`;
const REQUEST = JSON.stringify({ tool: 'pay.refund', arguments: { cents: 500, note: 'x'.repeat(200) } });
const RESULT = JSON.stringify({ output: { text: 'x'.repeat(800) } });

export async function collector(bench) {
  const { report, options } = bench;
  const { log } = await startHoldfast(bench);
  const policy = join(log.dataFolder, 'policy.toml');
  writeFileSync(policy, POLICY);
  const service = await startCollector({ log, flags: ['--policy', policy] });
  bench.defer(() => service.remove());
  const bare = await startServer(process.execPath, ['-e', BARE_SERVER]);
  bench.defer(bare.stop);
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  bench.defer(() => agent.destroy());

  const { id } = await post(agent, `${service.url}/runs`, '{}');
  const sides = { 'The collector': [], 'A bare HTTP server': [] };
  const urls = [service.url, bare.url].map((url) => `${url}/runs/${id}/calls`);
  for (const url of urls) for (let i = 0; i < WARM_UP_CALLS; i++) await timeCall(agent, url);
  for (let round = 0; round < options.rounds; round++) {
    for (const [side, times] of Object.values(sides).entries()) {
      const end = performance.now() + options.seconds * 1000;
      while (performance.now() < end) times.push(await timeCall(agent, urls[side]));
    }
  }
  const { anchoring } = await post(agent, `${service.url}/runs/${id}/seal`, '');
  report.failed ||= anchoring.status !== 'anchored';

  const [gated, baseline] = Object.entries(sides).map(([name, times]) => {
    times.sort((a, b) => a - b);
    const [median, p99] = [0.5, 0.99].map((share) => times[Math.floor(times.length * share)]);
    report.row('A request and its result, over HTTP', {
      Server: name,
      Calls: times.length,
      'Median ms': figure(median),
      'p99 ms': figure(p99),
    });
    return median;
  });
  report.value('A gated call through the run API: what it adds, at the median', ' ms', gated);
  report.ratio('That call against two round trips to a bare HTTP server', gated, baseline, ' ms');
}

async function timeCall(agent, url) {
  const start = performance.now();
  const { call, verdict } = await post(agent, url, REQUEST);
  if (verdict !== 'allow') throw new Error(`The verdict was ${verdict}`);
  await post(agent, `${url}/${call}`, RESULT);
  return performance.now() - start;
}

async function post(agent, url, body) {
  const headers = { 'content-type': 'application/json', 'idempotency-key': randomUUID() };
  const response = await new Promise((resolve, reject) =>
    request(url, { method: 'POST', agent, headers }, resolve).on('error', reject).end(body),
  );
  const reply = await text(response);
  if (response.statusCode >= 300) throw new Error(`HTTP ${response.statusCode}: ${reply}`);
  return reply && JSON.parse(reply);
}
