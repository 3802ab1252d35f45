// Each body has its limit, but many of them at once would still fill the memory.
import { Transform } from 'node:stream';
import type { FastifyInstance } from 'fastify';
import { Problem } from './problem.js';

const MAX_HELD_BYTES = 128 * 2 ** 20;
/** These are never refused, so that a flood of spans does not stop an agent's ordinary calls. */
const SMALL_BODY_BYTES = 2 ** 16;

/** A body counts from its first byte until its reply. Bytes are counted as they come, since some exporters send no length. */
export function limitHeldBodies(fastify: FastifyInstance): void {
  let total = 0;
  fastify.addHook('preParsing', ({ method, headers }, reply, payload, done) => {
    if (method !== 'POST' || Number(headers['content-length']) <= SMALL_BODY_BYTES) return done();
    let held = 0;
    const counted = new Transform({
      transform(chunk: Buffer, _encoding, next) {
        if (total + chunk.length > MAX_HELD_BYTES && held + chunk.length > SMALL_BODY_BYTES) {
          release();
          return next(busy());
        }
        held += chunk.length;
        total += chunk.length;
        next(null, chunk);
      },
    });
    const release = (): void => {
      total -= held;
      held = 0;
      // What is left of a refused body is discarded.
      payload.unpipe(counted).resume();
    };
    counted.on('error', release);
    payload.on('error', (error) => counted.destroy(error));
    reply.raw.once('close', () => {
      counted.destroy();
      release();
    });
    done(null, payload.pipe(counted));
  });
}

function busy(): Problem {
  const detail = `the requests under way hold ${MAX_HELD_BYTES / 2 ** 20} MiB, which is the limit; send this one again`;
  return new Problem('too_many_bytes', detail);
}
