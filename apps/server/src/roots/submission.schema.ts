import { z } from 'zod';
import { ENTRY_SIGNATURE_SIZE, holdsToken } from '#anchor';
import { base64Schema, digestSchema, recorderNameSchema, rule, runNameSchema } from '../http/validation.js';

export const MAX_BATCH_ROOTS = 1000;

const newRunSchema = runNameSchema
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

/** The submissions are validated one by one, since each gets a result of its own. */
export const batchSchema = z.strictObject(
  {
    roots: z
      .array(z.unknown(), rule(`an array of at most ${MAX_BATCH_ROOTS} submissions`))
      .max(MAX_BATCH_ROOTS),
  },
  rule('a JSON object'),
);

export const bareRootQuerySchema = z.strictObject({ run: newRunSchema.optional() });
export const noQuerySchema = z.strictObject({});
