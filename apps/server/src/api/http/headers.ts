import { hash } from 'node:crypto';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import Negotiator from 'negotiator';

export const TEXT = 'text/plain; charset=utf-8';
export const JSON_TEXT = 'application/json; charset=utf-8';
export const IMMUTABLE = 'public, max-age=31536000, immutable';

/** Nothing is cached unless its route says so, and any web page may read the log. */
export function addDefaultHeaders(fastify: FastifyInstance): void {
  fastify.addHook('onRequest', (request, reply, done) => {
    reply.header('cache-control', 'no-store');
    if (request.method !== 'POST' && !request.routeOptions.url?.startsWith('/admin')) {
      reply.headers({
        'access-control-allow-origin': '*',
        'access-control-expose-headers': 'ETag, Retry-After, X-Request-Id',
        'x-content-type-options': 'nosniff',
      });
    }
    done();
  });
  fastify.options('/*', (_request, reply) => {
    reply.code(204).headers({
      'access-control-allow-methods': 'GET, HEAD',
      'access-control-allow-headers': '*',
      'access-control-max-age': '86400',
    });
    reply.send();
  });
}

export function etagOf(body: string | Buffer): string {
  return `"${hash('sha256', body, 'base64url').slice(0, 22)}"`;
}

export function isUnchanged({ headers }: FastifyRequest, etag: string): boolean {
  return headers['if-none-match']?.includes(etag) ?? false;
}

export function acceptsGzip(request: FastifyRequest): boolean {
  return new Negotiator(request).encoding(['gzip', 'identity']) === 'gzip';
}

/** The token of `Authorization: Bearer`. Any other scheme gives an empty one, which no one holds. */
export function bearerToken({
  headers: { authorization },
}: Pick<FastifyRequest, 'headers'>): string | undefined {
  return authorization === undefined ? undefined : (/^bearer\s+(\S+)$/i.exec(authorization)?.[1] ?? '');
}
