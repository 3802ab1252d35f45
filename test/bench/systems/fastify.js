// The limit: bare Fastify, which parses each request's JSON and sends a fixed anchor.
import { randomBytes } from 'node:crypto';
import Fastify from 'fastify';
import { startServer } from '../programs.js';

export async function startFastify(bench) {
  const { url, pid, stop } = await startServer(process.execPath, [import.meta.filename]);
  bench.defer(stop);
  return { name: 'Bare Fastify', urls: [url], pids: { server: [pid] } };
}

/** As long as Holdfast's for a new entry in a log of about 100,000. */
function fixedAnchor() {
  const base64 = (size) => randomBytes(size).toString('base64');
  const [origin, run, root] = [
    'holdfast.local/0123abcd',
    '0123ab/100100000',
    randomBytes(32).toString('hex'),
  ];
  return JSON.stringify({
    index: 100_000,
    time: new Date(),
    recorder: 'local',
    run,
    root,
    entry: `holdfast/entry/v1\ntime ${Date.now()}\nrecorder local\nrun ${run}\nroot ${root}\n`,
    inclusion: Array.from({ length: 12 }, () => base64(32)),
    checkpoint: `${origin}\n100100\n${base64(32)}\n\n— ${origin} ${base64(68)}\n`,
  });
}

if (process.argv[1] === import.meta.filename) {
  const anchor = fixedAnchor();
  const app = Fastify().post('/roots', (_request, reply) => {
    reply.code(201).type('application/json; charset=utf-8').send(anchor);
  });
  console.log(JSON.stringify({ url: await app.listen({ host: '127.0.0.1', port: 0 }) }));
}
