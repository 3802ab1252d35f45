import type { IncomingMessage, RequestListener, Server, ServerResponse } from 'node:http';
import { Controller, Injectable, Post, Req, Res, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { ApiBearerAuth, ApiBody, ApiConsumes, ApiOperation, ApiQuery, ApiTags } from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { anchorJson, type Accepted } from './anchor-json.js';
import { anchorSchema, ApiAnchor, prefersText, sendAnchor } from './anchor-reply.js';
import { AnonymousBatches } from './auth/anonymous-batches.js';
import { batchJson } from './batch-json.js';
import { isJson, MAX_BODY_BYTES } from './http/body.js';
import { bearerToken, JSON_TEXT } from './http/headers.js';
import { ApiJson, ApiProblems, openApiSchema, problemSchema } from './http/openapi.js';
import { problemHeaders, toProblem } from './http/problem.filter.js';
import { Problem } from './http/problem.js';
import { loggedRequestOf, REQUEST_ID, RequestLogger } from './http/request-logger.js';
import {
  MAX_BATCH_ROOTS,
  parseBatch,
  parseRoot,
  submissionSchema,
  type RootRequest,
} from './roots.schema.js';
import { RootsService } from './roots.service.js';

const ROUTE = '/roots';

const batchResultSchema = z.object({
  checkpoint: z.string().describe('The signed note that every result is proved into'),
  results: z.array(
    z.union([anchorSchema.omit({ checkpoint: true }).extend({ status: z.int() }), problemSchema]),
  ),
});

@ApiTags('roots')
@ApiBearerAuth('recorder')
@ApiProblems(
  'invalid_request',
  'unauthorized',
  'too_large',
  'queue_full',
  'database_unavailable',
  'issuer_unavailable',
  'signer_unavailable',
  'log_halted',
  'clock_wrong',
  'awaiting_witnesses',
  'witness_ahead',
  'shutting_down',
)
@Controller('roots')
export class RootsController {
  private readonly anonymous = new AnonymousBatches();

  constructor(
    private readonly roots: RootsService,
    private readonly requestLogger: RequestLogger,
  ) {}

  @Post()
  @ApiOperation({
    summary: 'Anchor a root, and get its proof',
    description:
      'Replies only after the commit. A body of any type but JSON is the bare root. ' +
      'Authority is a token or a JWT, or `recorder` and `signature` by a registered key.',
  })
  @ApiConsumes('application/json')
  @ApiBody({ schema: openApiSchema(submissionSchema) })
  @ApiQuery({ name: 'run', required: false, type: String, description: 'With a bare root only' })
  @ApiAnchor(201, 'The new entry')
  @ApiAnchor(200, 'A repeat: the original entry')
  @ApiProblems('forbidden', 'read_only', 'conflict', 'run_sealed', 'rate_limited')
  async anchorRoot(@Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    const { status, anchor } = await anchorRoot(this.roots, request);
    sendAnchor(reply, status, anchor);
  }

  @Post('batch')
  @ApiOperation({ summary: `Anchor up to ${MAX_BATCH_ROOTS} roots under one checkpoint` })
  @ApiBody({
    schema: openApiSchema(z.strictObject({ roots: z.array(submissionSchema).max(MAX_BATCH_ROOTS) })),
  })
  @ApiJson(200, 'A result for each root, in order, each with its own status', batchResultSchema)
  @ApiProblems('forbidden', 'read_only')
  async anchorBatch(@Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    const bearer = await this.roots.bearerOf(bearerToken(request));
    const bytes = (request.body as Buffer | undefined)?.length ?? 0;
    const roots =
      bearer === undefined
        ? await this.anonymous.admit(bytes, () => parseBatch(request, false))
        : parseBatch(request, true);
    const { checkpoint, results, growth } = await this.roots.submitBatch(roots, bearer);

    const problems = results.filter((result) => result instanceof Problem);
    this.requestLogger.refusedInBatch(loggedRequestOf(reply), problems);
    if (problems.some(({ code }) => code === 'rate_limited')) reply.header('retry-after', 1);
    reply
      .code(200)
      .type(JSON_TEXT)
      .send(batchJson(checkpoint, results, growth));
  }
}

/** The token comes first, so that a stranger's body is never parsed. */
async function anchorRoot(roots: RootsService, request: RootRequest): Promise<Accepted> {
  const bearer = await roots.bearerOf(bearerToken(request));
  return roots.submit(parseRoot(request), bearer);
}

/**
 * Answers the commonest request, one root as JSON, before Fastify and Nest see it, which saves 40 µs of 131.
 * Every other form goes to the controller, and only the reading and the sending differ.
 */
@Injectable()
export class FastRoute implements OnModuleInit {
  constructor(
    private readonly host: HttpAdapterHost,
    private readonly roots: RootsService,
    private readonly requestLogger: RequestLogger,
  ) {}

  onModuleInit(): void {
    const server = this.host.httpAdapter.getHttpServer() as Server;
    const [fastify] = server.listeners('request') as [RequestListener];
    server.off('request', fastify).on('request', (request, response) => {
      if (!isJsonRoot(request)) return fastify(request, response);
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
    const logged = this.requestLogger.begin(request, ROUTE);
    try {
      const { status, anchor } = await anchorRoot(this.roots, { headers, url: ROUTE, query: {}, body });
      const json = anchorJson(anchor);
      response.writeHead(status, {
        'cache-control': 'no-store',
        vary: 'Accept',
        'content-type': JSON_TEXT,
        'content-length': json.length,
        [REQUEST_ID]: logged.id,
      });
      response.end(json, 'latin1');
    } catch (error) {
      const problem = toProblem(error);
      this.requestLogger.refused(logged, problem);
      const json = JSON.stringify(problem);
      response.writeHead(problem.status, {
        ...problemHeaders(problem),
        'content-length': Buffer.byteLength(json),
        [REQUEST_ID]: logged.id,
      });
      response.end(json);
    }
    this.requestLogger.answered(logged, response.statusCode);
  }
}

function isJsonRoot(request: IncomingMessage): boolean {
  return (
    request.url === ROUTE &&
    request.method === 'POST' &&
    Number(request.headers['content-length']) <= MAX_BODY_BYTES &&
    isJson(request) &&
    !prefersText(request.headers.accept)
  );
}
