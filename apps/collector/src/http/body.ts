// JSON bodies. Their Content-Type is ignored, since curl and Python's urllib call every body a form by default.
import { isUtf8 } from 'node:buffer';
import type { z } from 'zod';
import { parseWireJson } from '#recorder';
import { invalid, Problem } from './problem.js';

const decoder = new TextDecoder();

/** No body reads as `{}`. `secret` is replaced wherever the body holds it. */
export function readJson(body: Buffer | undefined, secret?: string): unknown {
  if (body !== undefined && !isUtf8(body))
    throw malformed('is not UTF-8; send it uncompressed, and in that encoding');
  const text = decoder.decode(body).trim() || '{}';
  let json: ReturnType<typeof parseWireJson>;
  try {
    json = parseWireJson(secret === undefined ? text : text.replaceAll(secret, '__secret__'));
  } catch (error) {
    throw malformed(
      error instanceof SyntaxError ? `is not valid JSON: ${error.message}` : 'is nested too deeply',
    );
  }
  if (json.duplicates) throw malformed('names a member twice, and either could be meant');
  return json.value;
}

/** Gives the value itself, since zod's copy would lose a member named `__proto__`. */
export function checkBody<Shape extends z.ZodObject>(schema: Shape, value: unknown): z.input<Shape> {
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    throw malformed('must be a JSON object');
  const unknown = Object.keys(value).find((name) => !Object.hasOwn(schema.shape, name));
  if (unknown !== undefined) {
    const known = Object.keys(schema.shape).join(', ') || 'none';
    throw invalid(unknown.slice(0, 100), `is not a member of this request, which has: ${known}`);
  }
  const issue = schema.safeParse(value).error?.issues[0];
  if (issue !== undefined) throw invalid(issue.path.join('.').slice(0, 100), issue.message);
  return value as z.input<Shape>;
}

function malformed(cause: string): Problem {
  return new Problem('invalid_request', `the body ${cause}`, { member: 'body' });
}
