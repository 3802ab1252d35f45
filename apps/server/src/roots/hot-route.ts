import type { IncomingMessage, RequestListener, Server, ServerResponse } from 'node:http';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { anchorJson } from '../entries/anchor-json.js';
import { prefersText } from '../entries/anchor-reply.js';
import { isJson, MAX_BODY_BYTES } from '../http/body.js';
import { JSON_TEXT } from '../http/headers.js';
import { problemHeaders, toProblem } from '../http/problem.filter.js';
import { REQUEST_ID, Traffic } from '../http/traffic.js';
import { RootRequests } from './root-requests.js';

const ROUTE = '/roots';

/**
 * Answers the commonest request, one root as JSON, before Fastify and Nest see it: they would add an eighth
 * to its cost. Any other form of it goes to the controller, which shares all but the reading and the sending.
 */
@Injectable()
export class HotRoute implements OnModuleInit {
  constructor(
    private readonly host: HttpAdapterHost,
    private readonly requests: RootRequests,
    private readonly traffic: Traffic,
  ) {}

  onModuleInit(): void {
    const server = this.host.httpAdapter.getHttpServer() as Server;
    const [fastify] = server.listeners('request') as [RequestListener];
    server.off('request', fastify).on('request', (request, response) => {
      if (!isHot(request)) return fastify(request, response);
      const chunks: Buffer[] = [];
      request.on('data', (chunk: Buffer) => chunks.push(chunk));
      request.on(
        'end',
        () => void this.answer(request, chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks), response),
      );
    });
  }

  private async answer(request: IncomingMessage, body: Buffer, response: ServerResponse): Promise<void> {
    const { headers } = request;
    const exchange = this.traffic.begin(request, ROUTE);
    try {
      const { status, anchor } = await this.requests.anchorRoot({ headers, url: ROUTE, query: {}, body });
      const json = anchorJson(anchor);
      response.writeHead(status, {
        'cache-control': 'no-store',
        vary: 'Accept',
        'content-type': JSON_TEXT,
        'content-length': json.length,
        [REQUEST_ID]: exchange.id,
      });
      response.end(json, 'latin1');
    } catch (error) {
      const problem = toProblem(error);
      this.traffic.refused(exchange, problem);
      const json = JSON.stringify(problem);
      response.writeHead(problem.status, {
        ...problemHeaders(problem),
        'content-length': Buffer.byteLength(json),
        [REQUEST_ID]: exchange.id,
      });
      response.end(json);
    }
    this.traffic.answered(exchange, response.statusCode);
  }
}

function isHot(request: IncomingMessage): boolean {
  return (
    request.url === ROUTE &&
    request.method === 'POST' &&
    Number(request.headers['content-length']) <= MAX_BODY_BYTES &&
    isJson(request) &&
    !prefersText(request.headers.accept)
  );
}
