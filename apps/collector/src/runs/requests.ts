// What the run API takes and gives. A member that may be left out may also be null, as Python's None is sent.
import { z } from 'zod';
import type { Outcome } from '#recorder';
import { invalid, Problem } from '../http/problem.js';

const MAX_TOOL_LENGTH = 1024;

/** Past the recorder's own limits a value is stored as its hash, and the policy would not see all of it. */
const MAX_ARGUMENT_DEPTH = 100;
const MAX_ARGUMENT_VALUES = 1_000_000;

const text = z.string('must be a string');

export const startSchema = z.strictObject({
  name: text
    .nullish()
    .describe("One path segment: the bundle's folder, and the end of the run's name in the log"),
  labels: z.record(z.string(), text, 'must be an object of strings').nullish(),
});

export const callSchema = z.strictObject({
  tool: z
    .string("must be the tool's name")
    .regex(/\S/, 'must not be empty')
    .max(MAX_TOOL_LENGTH, `must have at most ${MAX_TOOL_LENGTH} characters`),
  arguments: z
    .unknown()
    .refine((value) => value !== undefined, 'is required; send {} for none')
    .refine(
      isWithinLimits,
      `must have at most ${MAX_ARGUMENT_DEPTH} levels and ${MAX_ARGUMENT_VALUES} values`,
    ),
});

export const resultSchema = z.strictObject({
  output: z.unknown().optional().describe('What the tool returned; null counts'),
  error: z.unknown().optional().describe('Why it failed: a string, or any other JSON but null'),
});

export const noteSchema = z.strictObject({
  thought: text.nullish(),
  action: text.nullish(),
  role: text.nullish(),
});

export const sealSchema = z.strictObject({});

export const startedSchema = z.object({
  id: z.string().describe('A secret, and the only way to write to the run'),
  name: z.string(),
});

export const decisionSchema = z.object({
  call: z.int(),
  verdict: z.enum(['allow', 'block', 'phantom']).describe('Run the tool only on `allow`'),
  reason: z.string().optional(),
});

export const sealedSchema = z.object({
  root: z.string(),
  folder: z.string(),
  anchoring: z.object({
    status: z.enum(['anchored', 'pending', 'failed', 'off']),
    receiptPath: z.string().optional(),
    message: z.string().optional(),
  }),
});

function isWithinLimits(value: unknown): boolean {
  let values = 0;
  const fits = (part: unknown, depth: number): boolean => {
    if (++values > MAX_ARGUMENT_VALUES) return false;
    if (typeof part !== 'object' || part === null) return true;
    const next = depth + (!Array.isArray(part) && Object.keys(part).some(needsEscape) ? 3 : 1);
    return next <= MAX_ARGUMENT_DEPTH && Object.values(part).every((child) => fits(child, next));
  };
  return fits(value, 0);
}

/** An object with such a name is stored as a tagged list of pairs, which is three levels. */
function needsEscape(name: string): boolean {
  return /^\$holdfast:|[\0-\x1f]/.test(name) || !name.isWellFormed();
}

export function outcomeOf({ output, error = null }: z.input<typeof resultSchema>): Outcome {
  if (error === null && output !== undefined) return { output };
  if (error !== null && (output ?? null) === null) return { error };
  throw invalid('body', 'must have either output or error');
}

export function callNumberOf(parameter: string): number {
  if (/^\d{1,15}$/.test(parameter)) return Number(parameter);
  throw new Problem(
    'no_such_call',
    'the URL must end in the number that the request was answered with, as `call`',
  );
}

/** The IETF's draft has the key in quotes, and most clients send it bare. Both are one key. */
export function keyOf(header: string | undefined): string | undefined {
  const key = header?.replace(/^"(.*)"$/, (_all, quoted: string) => quoted.replace(/\\(["\\])/g, '$1'));
  if (key === '') throw invalid('Idempotency-Key', 'is empty; send a random one, such as a UUID');
  return key;
}
