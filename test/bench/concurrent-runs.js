// Anchored runs side by side in one process: `node concurrent-runs.js <folder> <marks> <runs> <calls in each>`.
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { startRun } from 'holdfast/recorder';
import { argumentsOf, peakMegabytes, search } from './search-tool.js';

const [folder, marks] = process.argv.slice(2);
const [runs, calls] = process.argv.slice(4).map(Number);
let [refused, unanchored] = [0, 0];

async function agent(number) {
  const run = await startRun({ out: join(folder, `${number}`), marks });
  // A tool that never waits would leave the marks no turn.
  const tool = run.tool('search', async (request) => (await nextTurn(), search(request)));
  for (let i = 0; i < calls; i++) await tool(argumentsOf(i)).catch(() => refused++);
  if ((await run.seal()).anchoring.status !== 'anchored') unanchored++;
}

const start = performance.now();
await Promise.all(Array.from({ length: runs }, (_, number) => agent(number)));
const rate = (runs * calls * 1000) / (performance.now() - start);
console.log(JSON.stringify({ rate, refused, unanchored, megabytes: peakMegabytes() }));
