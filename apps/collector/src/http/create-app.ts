import type { DynamicModule } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyInstance, FastifyReply } from 'fastify';
import type { Metrics } from '../ops/metrics.js';
import { accessCheck } from './access.js';
import { limitHeldBodies } from './body-budget.js';
import { serveOpenApi } from './openapi.js';
import { ProblemFilter } from './problem.filter.js';
import { Problem } from './problem.js';
import type { RouteSettings } from './route-options.js';

const MAX_BODY_BYTES = 16 * 2 ** 20;
const REQUEST_TIMEOUT_MS = 30_000;
/** Above the longest wait for an approver, during which nothing moves. */
const SILENT_CONNECTION_MS = 360_000;

export async function createApp(
  module: DynamicModule,
  token: string | undefined,
  metrics: Metrics,
): Promise<NestFastifyApplication> {
  const filter = new ProblemFilter(metrics);
  const adapter = new FastifyAdapter({
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    http: { headersTimeout: REQUEST_TIMEOUT_MS, connectionsCheckingInterval: 1000 },
    connectionTimeout: SILENT_CONNECTION_MS,
    return503OnClosing: false,
    routerOptions: { ignoreTrailingSlash: true, ignoreDuplicateSlashes: true, maxParamLength: 1024 },
    frameworkErrors: (error: Error, _request: unknown, reply: FastifyReply) => filter.send(reply, error),
    clientErrorHandler: (error, socket) => filter.answerClientError(error, socket),
    skipMiddie: true,
  });
  keepBodiesRaw(adapter.getInstance());
  limitHeldBodies(adapter.getInstance());
  screenRequests(adapter.getInstance(), token, filter);

  const app = await NestFactory.create<NestFastifyApplication>(module, adapter, {
    bodyParser: false,
    logger: false,
    abortOnError: false,
  });
  serveOpenApi(app);
  return app.useGlobalFilters(filter);
}

/** A route gets its body as a Buffer, or undefined, whatever its type is said to be. */
function keepBodiesRaw(fastify: FastifyInstance): void {
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
  fastify.addHook('onRoute', (route) => {
    route.bodyLimit = (route.config as RouteSettings | undefined)?.bodyLimit ?? MAX_BODY_BYTES;
  });
}

function screenRequests(fastify: FastifyInstance, token: string | undefined, filter: ProblemFilter): void {
  const refusalOf = accessCheck(token);
  let isClosing = false;
  fastify.addHook('preClose', (done) => {
    isClosing = true;
    done();
  });
  fastify.addHook('onRequest', (request, reply, done) => {
    reply.headers({ 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' });
    const refusal = isClosing
      ? new Problem('shutting_down', 'the collector is stopping; send the same request again once it is back')
      : refusalOf(request);
    if (refusal === undefined) done();
    else filter.send(reply, refusal);
  });
}
