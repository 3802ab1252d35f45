import type { RequestListener, ServerResponse } from 'node:http';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { NO_ROUTE, REQUEST_ID, type Exchange, type Traffic } from './traffic.js';

/** As nginx has it. */
const CLIENT_LEFT = 499;

const exchanges = new WeakMap<ServerResponse, Exchange>();

/** Begins ahead of Fastify, which runs no hook for a URL that it cannot decode. */
export function trackExchanges(fastify: FastifyInstance, traffic: Traffic): void {
  const [handle] = fastify.server.listeners('request') as [RequestListener];
  fastify.server.off('request', handle).on('request', (request, response) => {
    const exchange = traffic.begin(request);
    exchanges.set(response, exchange);
    response.setHeader(REQUEST_ID, exchange.id);
    response.on('close', () =>
      traffic.answered(exchange, response.headersSent ? response.statusCode : CLIENT_LEFT),
    );
    handle(request, response);
  });
  fastify.addHook('onRequest', (request, reply, done) => {
    exchangeOf(reply).route = request.routeOptions.url ?? NO_ROUTE;
    done();
  });
}

export function exchangeOf(reply: FastifyReply): Exchange {
  return exchanges.get(reply.raw)!;
}
