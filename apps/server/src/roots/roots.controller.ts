import { Controller, Post, Req, Res } from '@nestjs/common';
import { ApiBearerAuth, ApiBody, ApiConsumes, ApiOperation, ApiQuery, ApiTags } from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { anchorJson } from '../entries/anchor-json.js';
import { anchorSchema, ApiAnchor, sendAnchor } from '../entries/anchor-reply.js';
import { isJson, readJson, readText } from '../http/body.js';
import { bearerToken, JSON_TEXT } from '../http/headers.js';
import { ApiJson, ApiProblems, openApiSchema, problemSchema } from '../http/openapi.js';
import { invalid, Problem } from '../http/problem.js';
import { parse, validate } from '../http/validation.js';
import { AnonymousBatches } from '../recorders/anonymous-batches.js';
import { Authenticator } from '../recorders/authenticator.js';
import type { Recorder } from '../recorders/recorder.store.js';
import { batchJson, conflictProblem, STATUS } from './results.js';
import { noAuthority, RootsService } from './roots.service.js';
import {
  bareRootQuerySchema,
  batchSchema,
  MAX_BATCH_ROOTS,
  noQuerySchema,
  submissionSchema,
  type SubmittedRoot,
} from './submission.schema.js';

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
  'log_halted',
  'shutting_down',
)
@Controller('roots')
export class RootsController {
  private readonly anonymous = new AnonymousBatches();

  constructor(
    private readonly authenticator: Authenticator,
    private readonly roots: RootsService,
  ) {}

  @Post()
  @ApiOperation({
    summary: 'Anchor a root, and get its proof',
    description:
      'Replies only after the commit. A body of any type but JSON is the bare root. ' +
      'Authority is a token, or `recorder` and `signature` by a registered key.',
  })
  @ApiConsumes('application/json')
  @ApiBody({ schema: openApiSchema(submissionSchema) })
  @ApiQuery({ name: 'run', required: false, type: String, description: 'With a bare root only' })
  @ApiAnchor(201, 'The new entry')
  @ApiAnchor(200, 'A repeat: the original entry')
  @ApiProblems('forbidden', 'read_only', 'conflict', 'run_sealed', 'rate_limited')
  async anchorRoot(@Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    const bearer = await this.bearerOf(request);
    const result = await this.roots.submit(isJson(request) ? jsonRoot(request) : bareRoot(request), bearer);
    if (result instanceof Problem) throw result;
    const { outcome, anchor } = result;
    if (outcome === 'appended' || outcome === 'repeat') return sendAnchor(reply, STATUS[outcome], anchor);
    throw conflictProblem(outcome, anchor.entry, anchorJson(anchor));
  }

  @Post('batch')
  @ApiOperation({ summary: `Anchor up to ${MAX_BATCH_ROOTS} roots under one checkpoint` })
  @ApiBody({
    schema: openApiSchema(z.strictObject({ roots: z.array(submissionSchema).max(MAX_BATCH_ROOTS) })),
  })
  @ApiJson(200, 'A result for each root, in order, each with its own status', batchResultSchema)
  async anchorBatch(@Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    const bearer = await this.bearerOf(request);
    const roots =
      bearer === undefined
        ? await this.anonymous.admit((request.body as Buffer | undefined)?.length ?? 0, () =>
            batchRoots(request, bearer),
          )
        : batchRoots(request, bearer);
    const { checkpoint, results } = await this.roots.submitBatch(roots, bearer);
    reply.code(200).type(JSON_TEXT);
    if (results.some((result) => result instanceof Problem && result.code === 'rate_limited'))
      reply.header('retry-after', 1);
    reply.send(batchJson(checkpoint, results));
  }

  private bearerOf(request: FastifyRequest): Promise<Recorder> | undefined {
    const token = bearerToken(request);
    return token === undefined ? undefined : this.authenticator.byToken(token);
  }
}

function jsonRoot({ query, body, url }: FastifyRequest): SubmittedRoot {
  if (url.includes('?')) parse(noQuerySchema, query, 'query of a JSON request; put it in the body');
  return parse(submissionSchema, readJson(body), 'body');
}

function bareRoot({ query, body }: FastifyRequest): SubmittedRoot {
  const root = readText(body);
  if (root.trimStart().startsWith('{'))
    throw invalid('root', 'looks like JSON; send it with Content-Type: application/json');
  if (root.includes('\0')) throw invalid('root', 'looks like UTF-16; save it as UTF-8');
  return parse(submissionSchema, { ...parse(bareRootQuerySchema, query, 'query'), root }, 'body');
}

function batchRoots(
  { query, body }: FastifyRequest,
  bearer: Recorder | undefined,
): (SubmittedRoot | Problem)[] {
  parse(noQuerySchema, query, 'query');
  const { roots } = parse(batchSchema, readJson(body), 'body');
  if (bearer === undefined && !roots.some((root) => Object.hasOwn(root ?? {}, 'signature')))
    throw noAuthority();
  return roots.map((root) => validate(submissionSchema, root, 'submission'));
}
