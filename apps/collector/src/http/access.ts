// Who may talk to the collector. It goes by headers alone, so that a stranger's body is never read.
import { hash, timingSafeEqual } from 'node:crypto';
import type { FastifyRequest } from 'fastify';
import { isLoopback } from '#client';
import { Problem } from './problem.js';
import { routeSettingsOf } from './route-options.js';

export function accessCheck(token: string | undefined): (request: FastifyRequest) => Problem | undefined {
  const expected = token === undefined ? undefined : digestOf(token);
  return (request) => {
    const { origin, host, authorization = '', 'sec-fetch-site': site = 'none' } = request.headers;
    // Not Sec-Fetch-Mode, which Node's fetch sends too. `none` is an address that the user typed.
    if (origin !== undefined || site !== 'none')
      return new Problem(
        'forbidden',
        'the collector takes no requests from web pages; send no Origin header',
      );
    if (expected === undefined) return namesThisMachine(host) ? undefined : foreignHost();
    if (routeSettingsOf(request).needsNoToken) return undefined;
    const given = /^bearer\s+(\S+)$/i.exec(authorization)?.[1];
    if (given !== undefined && timingSafeEqual(digestOf(given), expected)) return undefined;
    return new Problem(
      'unauthorized',
      'send the header "Authorization: Bearer" with HOLDFAST_COLLECTOR_TOKEN',
    );
  };
}

/** A page can have its own name resolve to 127.0.0.1, and its requests then carry that name. */
function namesThisMachine(host = 'localhost'): boolean {
  return URL.canParse(`http://${host}`) && isLoopback(new URL(`http://${host}`));
}

function foreignHost(): Problem {
  return new Problem(
    'forbidden',
    'the Host header must be localhost or a loopback address, unless the collector has HOLDFAST_COLLECTOR_TOKEN',
  );
}

/** Digests have one length, so comparing them does not tell the token's. */
function digestOf(token: string): Buffer {
  return hash('sha256', token, 'buffer');
}
