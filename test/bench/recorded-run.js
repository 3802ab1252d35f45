// One side of the recorder's benchmark, in a process of its own: `node recorded-run.js <way> <folder> <calls>`.
import { appendFileSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';

const [way, folder] = process.argv.slice(2);
const calls = Number(process.argv[4]);

// Arguments and output together are 1 kB of JSON.
const sentence = 'The parcel left the depot on Tuesday and is due by noon. ';
const argumentsOf = (i) => ({ query: sentence.repeat(4), page: i, filter: { status: 'open', limit: 20 } });
const search = async ({ page }) => ({
  total: page,
  hits: [0, 1, 2].map((rank) => ({
    id: `order-${page}-${rank}`,
    rank,
    paid: true,
    text: sentence.repeat(3),
  })),
});

function logging(append) {
  const call = async (request) => append(`${JSON.stringify({ request, output: await search(request) })}\n`);
  return { call };
}

const WAYS = {
  appendFile: () => logging((line) => appendFileSync(join(folder, 'calls.jsonl'), line)),
  write() {
    const file = openSync(join(folder, 'calls.jsonl'), 'a');
    return logging((line) => writeSync(file, line));
  },
  async recorder() {
    const { startRun } = await import('holdfast/recorder');
    const run = await startRun({ out: join(folder, 'run'), log: false });
    return { call: run.wrap({ search }).search, seal: run.seal };
  },
};

const { call, seal } = await WAYS[way]();
const start = performance.now();
for (let i = 0; i < calls; i++) await call(argumentsOf(i));
const called = performance.now();
await seal?.();
const perCall = (ms) => (ms * 1000) / calls;
console.log(
  JSON.stringify({
    callMicros: perCall(called - start),
    sealMicros: perCall(performance.now() - called),
    megabytes: (process.resourceUsage().maxRSS * 1024) / 1e6,
  }),
);
