import { Injectable } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { anchorJson, type Anchor } from '../entries/anchor-json.js';
import { isJson, readJson, readText } from '../http/body.js';
import { bearerToken } from '../http/headers.js';
import { invalid, Problem } from '../http/problem.js';
import { parse, validate } from '../http/validation.js';
import { Authenticator } from '../recorders/authenticator.js';
import type { Recorder } from '../recorders/recorder.store.js';
import { AnonymousBatches } from '../recorders/anonymous-batches.js';
import { conflictProblem, STATUS } from './results.js';
import { noAuthority, RootsService, type RootResult } from './roots.service.js';
import {
  bareRootQuerySchema,
  batchSchema,
  noQuerySchema,
  submissionSchema,
  type SubmittedRoot,
} from './submission.schema.js';

/** `body` is still bytes. */
type RootRequest = Pick<FastifyRequest, 'headers' | 'url' | 'query' | 'body'>;

/** Authenticates and validates what was posted, in that order, and submits it. */
@Injectable()
export class RootRequests {
  private readonly anonymous = new AnonymousBatches();

  constructor(
    private readonly authenticator: Authenticator,
    private readonly roots: RootsService,
  ) {}

  async anchorRoot(request: RootRequest): Promise<{ status: number; anchor: Anchor }> {
    const bearer = await this.bearerOf(request);
    const result = await this.roots.submit(isJson(request) ? jsonRoot(request) : bareRoot(request), bearer);
    if (result instanceof Problem) throw result;
    const { outcome, anchor } = result;
    if (outcome === 'appended' || outcome === 'repeat') return { status: STATUS[outcome], anchor };
    throw conflictProblem(outcome, anchor.entry, anchorJson(anchor));
  }

  async anchorBatch(request: RootRequest): Promise<{ checkpoint: string; results: RootResult[] }> {
    const bearer = await this.bearerOf(request);
    if (bearer !== undefined) return this.roots.submitBatch(batchRoots(request, bearer), bearer);
    const bytes = (request.body as Buffer | undefined)?.length ?? 0;
    return this.roots.submitBatch(
      await this.anonymous.admit(bytes, () => batchRoots(request, bearer)),
      bearer,
    );
  }

  private bearerOf(request: RootRequest): Promise<Recorder> | undefined {
    const token = bearerToken(request);
    return token === undefined ? undefined : this.authenticator.byToken(token);
  }
}

function jsonRoot({ query, body, url }: RootRequest): SubmittedRoot {
  if (url.includes('?')) parse(noQuerySchema, query, 'query of a JSON request; put it in the body');
  return parse(submissionSchema, readJson(body), 'body');
}

function bareRoot({ query, body }: RootRequest): SubmittedRoot {
  const root = readText(body);
  if (root.trimStart().startsWith('{'))
    throw invalid('root', 'looks like JSON; send it with Content-Type: application/json');
  if (root.includes('\0')) throw invalid('root', 'looks like UTF-16; save it as UTF-8');
  return parse(submissionSchema, { ...parse(bareRootQuerySchema, query, 'query'), root }, 'body');
}

function batchRoots({ query, body }: RootRequest, bearer: Recorder | undefined): (SubmittedRoot | Problem)[] {
  parse(noQuerySchema, query, 'query');
  const { roots } = parse(batchSchema, readJson(body), 'body');
  if (bearer === undefined && !roots.some((root) => Object.hasOwn(root ?? {}, 'signature')))
    throw noAuthority();
  return roots.map((root) => validate(submissionSchema, root, 'submission'));
}
