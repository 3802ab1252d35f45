import type { FastifyInstance, FastifyRequest } from 'fastify';
import { BundleError, parseStrictJson } from '#bundle';
import { Problem } from './problem.js';

export const MAX_BODY_BYTES = 16 * 1024;
/** A thousand submissions with every member at its longest, indented, take a third of this. */
const MAX_BATCH_BODY_BYTES = 2 * 1024 * 1024;
const MAX_DEPTH = 8;

const decoder = new TextDecoder();

/** Bodies reach the routes as bytes, so that a request with a bad token is refused before it is parsed. */
export function keepBodiesRaw(fastify: FastifyInstance): void {
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
  fastify.addHook('onRoute', (route) => {
    if (route.url === '/roots/batch') route.bodyLimit = MAX_BATCH_BODY_BYTES;
  });
}

export function isJson(request: Pick<FastifyRequest, 'headers'>): boolean {
  return /^application\/json\s*(?:;|$)/i.test(request.headers['content-type'] ?? '');
}

/** As UTF-8, less a byte order mark. */
export function readText(body: unknown): string {
  return decoder.decode(body as Buffer | undefined);
}

/** No body reads as `{}`. Unlike JSON.parse, this refuses a member given twice, where either could be meant. */
export function readJson(body: unknown): unknown {
  try {
    return parseStrictJson(readText(body) || '{}', { maxDepth: MAX_DEPTH, fractions: true });
  } catch (error) {
    if (!(error instanceof BundleError)) throw error;
    throw new Problem('invalid_request', `the body is not valid JSON: ${error.message}`, { member: 'body' });
  }
}
