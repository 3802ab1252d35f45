// One side of the recorder's benchmark, in a process of its own: `node recorded-run.js <folder> <way> <calls> [hide] [small]`.
import { appendFileSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import * as large from './search-tool.js';

const [folder, way] = process.argv.slice(2);
const calls = Number(process.argv[4]);
const [hide, isSmall] = ['hide', 'small'].map((word) => process.argv.slice(5).includes(word));
const small = { argumentsOf: (id) => ({ id }), search: async ({ id }) => ({ status: 'shipped', cents: id }) };
const { argumentsOf, search } = isSmall ? small : large;

function logging(append) {
  const call = async (request) => append(`${JSON.stringify({ request, output: await search(request) })}\n`);
  return { call };
}

async function recording(callOf) {
  const { startRun } = await import('holdfast/recorder');
  const run = await startRun({ out: join(folder, 'run'), log: false, hide });
  return { call: callOf(run), seal: run.seal };
}

const WAYS = {
  appendFile: () => logging((line) => appendFileSync(join(folder, 'calls.jsonl'), line)),
  write() {
    const file = openSync(join(folder, 'calls.jsonl'), 'a');
    return logging((line) => writeSync(file, line));
  },
  tool: () => recording((run) => run.tool('search', search)),
  wrap: () => recording((run) => run.wrap({ search }).search),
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
    megabytes: large.peakMegabytes(),
  }),
);
