// An agent for any build's recorder: node agent.js <build> <record|replay|die> <options of startRun, as JSON>
// Frozen bundles hold its calls and are replayed against it, so none of them may change.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Build } from './build.js';

const [folder, mode, options] = process.argv.slice(2);
const build = new Build(folder);
const { startRun } = await import(build.moduleUrl('recorder'));

/** One of each kind that is stored under a tag. */
const VALUES = {
  numbers: [0.7, -0, NaN, Infinity, 2 ** 53],
  bigints: [5n, 2n ** 53n],
  nothing: undefined,
  loneSurrogate: '\ud83d',
  bytes: Uint8Array.of(1, 2),
  buffer: Buffer.from('hi'),
  date: new Date(0),
  set: new Set([2, 1]),
  map: new Map([[1, 'a']]),
  oddName: { 'a\n': 1 },
  likeATag: { '$holdfast:set': [] },
};

const tool = (answer) => (args) => {
  if (mode === 'replay') throw new Error('a tool ran on replay');
  return answer(args);
};
const outcome = (call) => call.catch(({ name, code }) => `${name} ${code}`);

const policy = join(import.meta.dirname, 'agent-policy.toml');
const run = await startRun({ policy, ...JSON.parse(options) });
const echoed = await run.call(
  'echo',
  VALUES,
  tool((values) => values),
);
await run.step({ thought: '$holdfast:text: \ud83d', action: 'think' });
const seen = {
  valuesAreEqual: isDeepStrictEqual(echoed, VALUES),
  failure: await outcome(
    run.call(
      'stock.read',
      {},
      tool(() => Promise.reject(new Error('out of stock'))),
    ),
  ),
  refusal: await outcome(
    run.call(
      'stock.delete',
      {},
      tool(() => 'deleted'),
    ),
  ),
};

if (mode === 'die') {
  await run.call('stock.order', { count: 3 }, () => {
    process.stdout.write(JSON.stringify(seen), () => process.kill(process.pid, 'SIGKILL'));
    return new Promise(() => {});
  });
}
const { root, replay, anchoring } = await run.seal();
console.log(JSON.stringify({ ...seen, root, replay, anchoring: anchoring.status }));
