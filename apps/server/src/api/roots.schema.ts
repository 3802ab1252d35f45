import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { ENTRY_SIGNATURE_SIZE, holdsToken, RUN_NAME } from '#anchor';
import { isDigest, type Json } from '#bundle';
import { isJson, readJson, readText } from './http/body.js';
import { invalid, Problem } from './http/problem.js';
import {
  base64Schema,
  digestSchema,
  parse,
  recorderNameSchema,
  rule,
  runNameSchema,
  validate,
} from './http/validation.js';

export const MAX_BATCH_ROOTS = 1000;

export const newRunSchema = runNameSchema
  .refine((run) => !holdsToken(run), 'holds a token, and run names are public for ever')
  .describe('Public for ever');

export const submissionSchema = z
  .strictObject(
    {
      root: digestSchema,
      run: newRunSchema.optional(),
      events: z
        .int(rule('a whole number from 0 to 2^53 − 1'))
        .min(0)
        .optional()
        .describe('Makes this a mark after so many events; needs run'),
      manifest: digestSchema.optional().describe('Seals only: the SHA-256 of witness_manifest.json'),
      recorder: recorderNameSchema.optional().describe('Needed with signature'),
      signature: base64Schema(ENTRY_SIGNATURE_SIZE, "the recorder's public key and signature").optional(),
    },
    rule('a JSON object'),
  )
  .check(({ value: { run, events, manifest, recorder, signature }, issues }) => {
    const refuse = (member: string, message: string): unknown =>
      issues.push({ code: 'custom', input: undefined, path: [member], message });
    if (events !== undefined && run === undefined)
      refuse('events', 'needs run: a mark belongs to a named run');
    if (events !== undefined && manifest !== undefined)
      refuse('manifest', 'is for seals, and events makes this a mark');
    if (signature !== undefined && recorder === undefined) refuse('recorder', 'is required with signature');
  });

export type SubmittedRoot = z.output<typeof submissionSchema>;

/**
 * Whether the schema would give this value back as it is, for the unsigned forms that recorders send. It saves
 * about 2 µs of an entry's 25 in a batch. The schema judges everything else, and words every refusal.
 */
export function isPlainSubmission(value: unknown): value is SubmittedRoot {
  if (typeof value !== 'object' || value === null) return false;
  for (const name in value)
    if (name !== 'root' && name !== 'run' && name !== 'events' && name !== 'manifest') return false;
  const { root, run, events, manifest } = value as Record<string, Json | undefined>;
  const isSeal = events === undefined && (manifest === undefined || isDigest(manifest));
  const isMark = Number.isSafeInteger(events) && (events as number) >= 0 && manifest === undefined;
  const isNamed = typeof run === 'string' && RUN_NAME.test(run) && !holdsToken(run);
  return isDigest(root) && (isNamed ? isSeal || isMark : run === undefined && isSeal);
}

/** The submissions are validated one by one, since each gets a result of its own. */
const batchSchema = z.strictObject(
  {
    roots: z
      .array(z.unknown(), rule(`an array of at most ${MAX_BATCH_ROOTS} submissions`))
      .max(MAX_BATCH_ROOTS),
  },
  rule('a JSON object'),
);

const bareRootQuerySchema = z.strictObject({ run: newRunSchema.optional() });
const noQuerySchema = z.strictObject({});

/** `body` is still bytes. */
export type RootRequest = Pick<FastifyRequest, 'headers' | 'url' | 'query' | 'body'>;

/** A submission as JSON or, in a body of any other type, the bare root. */
export function parseRoot(request: RootRequest): SubmittedRoot {
  const { query, body, url } = request;
  if (isJson(request)) {
    if (url.includes('?')) parse(noQuerySchema, query, 'query of a JSON request; put it in the body');
    const value = readJson(body);
    return isPlainSubmission(value) ? value : parse(submissionSchema, value, 'body');
  }
  const root = readText(body);
  if (root.trimStart().startsWith('{'))
    throw invalid('root', 'looks like JSON; send it with Content-Type: application/json');
  if (root.includes('\0')) throw invalid('root', 'looks like UTF-16; save it as UTF-8');
  return parse(submissionSchema, { ...parse(bareRootQuerySchema, query, 'query'), root }, 'body');
}

export function parseBatch({ query, body }: RootRequest, hasToken: boolean): (SubmittedRoot | Problem)[] {
  parse(noQuerySchema, query, 'query');
  const { roots } = parse(batchSchema, readJson(body), 'body');
  if (!hasToken && !roots.some((root) => Object.hasOwn(root ?? {}, 'signature'))) throw noAuthority();
  return roots.map((root) =>
    isPlainSubmission(root) ? root : validate(submissionSchema, root, 'submission'),
  );
}

export function noAuthority(): Problem {
  return new Problem(
    'unauthorized',
    'send a token as "Authorization: Bearer", or recorder and signature in the body',
  );
}
