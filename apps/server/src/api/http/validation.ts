import { Injectable, type ArgumentMetadata, type PipeTransform } from '@nestjs/common';
import { z } from 'zod';
import { normaliseDigest, RECORDER_NAME, RECORDER_NAME_RULE, RUN_NAME, RUN_NAME_RULE } from '#anchor';
import { fromBase64, parseDecimal } from '#tlog';
import { readJson } from './body.js';
import { invalid, type Problem } from './problem.js';

/** Words an issue as the rest of a sentence that starts with the member's name. */
export function rule(expected: string): { error: (issue: { input?: unknown }) => string } {
  return {
    error: ({ input }) =>
      input === undefined
        ? 'is required'
        : input === null
          ? 'must be left out, not null'
          : `must be ${expected}`,
  };
}

const digestRule = rule('64 hex digits');
export const digestSchema = z
  .string(digestRule)
  .refine((text) => normaliseDigest(text) !== undefined, digestRule)
  .overwrite((text) => text.trim().toLowerCase())
  .describe('64 hex digits, in either case');

export const recorderNameSchema = z.string(rule(RECORDER_NAME_RULE)).regex(RECORDER_NAME);
export const runNameSchema = z.string(rule(RUN_NAME_RULE)).regex(RUN_NAME);

export function base64Schema(bytes: number, what: string): z.ZodString {
  const base64Rule = rule(`${what}: ${bytes} bytes in base64`);
  return z
    .string(base64Rule)
    .trim()
    .refine((text) => fromBase64(text)?.length === bytes, base64Rule)
    .describe(`${what}, in base64`);
}

/** A number in a path or query. */
export function decimalSchema(min = 0, max: number = Number.MAX_SAFE_INTEGER): z.ZodType<number, string> {
  const decimalRule = rule(`a whole number from ${min} to ${max}, with no leading zeros`);
  return z
    .string(decimalRule)
    .refine(
      (text) => parseDecimal(text) !== undefined && Number(text) >= min && Number(text) <= max,
      decimalRule,
    )
    .transform(Number);
}

/** The value, or a problem that names the member at fault. `whole` is what to call the value itself. */
export function validate<Value>(schema: z.ZodType<Value>, input: unknown, whole: string): Value | Problem {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  // A misspelt member also leaves the right one missing, and is the better thing to report.
  const { issues } = result.error;
  const unknown = issues.find((issue) => issue.code === 'unrecognized_keys');
  if (unknown !== undefined) return invalid(unknown.keys[0]!.slice(0, 100), `is not known in the ${whole}`);
  return invalid(issues[0]!.path.join('.') || whole, issues[0]!.message);
}

export function parse<Value>(schema: z.ZodType<Value>, input: unknown, whole: string): Value {
  const value = validate(schema, input, whole);
  if (value instanceof Error) throw value;
  return value;
}

/** Applies the `schema` of `@Body`, `@Query` and `@Param`. Nest's own pipe would drop a `__proto__` member unseen. */
@Injectable()
export class SchemaPipe implements PipeTransform {
  transform(value: unknown, { schema, type, data }: ArgumentMetadata): unknown {
    if (schema === undefined) return value;
    return parse(schema as z.ZodType, type === 'body' ? readJson(value) : value, data ?? type);
  }
}
