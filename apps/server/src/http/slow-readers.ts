import type { Socket } from 'node:net';
import type { FastifyInstance } from 'fastify';

const MAX_PIPELINED_READS = 64;

/**
 * Node handles all of a connection's pipelined requests at once, and keeps the replies in memory for a client
 * that does not read them. Here a read waits until the reply before it has left.
 */
export function servePipelinedReadsInTurn(fastify: FastifyInstance): void {
  const waiting = new WeakMap<Socket, number>();
  const count = (socket: Socket, change: number): number => {
    const reads = (waiting.get(socket) ?? 0) + change;
    waiting.set(socket, reads);
    return reads;
  };
  fastify.addHook('onRequest', ({ method, socket }, reply, done) => {
    // A response is given its socket only when its turn comes.
    if (method === 'POST' || reply.raw.socket !== null) return done();
    if (count(socket, 1) > MAX_PIPELINED_READS) return void socket.destroy();
    reply.raw.once('socket', () => {
      count(socket, -1);
      setImmediate(done);
    });
  });
}
