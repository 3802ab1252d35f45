// A request in either encoding, before its members' types are checked, and the limits on its structure.
import { Problem } from '../../http/problem.js';

export type Message = Record<string, unknown>;

/** Of messages, or of JSON's arrays and objects. One level of an attribute takes up to four. */
export const MAX_NESTING = 256;
/** A value can take 2 bytes in a body and 60 in memory, so the body's size is no bound. */
export const MAX_VALUES = 2_000_000;

export function malformed(cause: string): Problem {
  return new Problem('invalid_request', cause);
}

export function tooDeep(): Problem {
  return malformed(`the request nests more than ${MAX_NESTING} deep; flatten the spans' attributes`);
}

export function tooLarge(cause: string): Problem {
  return new Problem('too_large', `the request ${cause}; lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE`);
}

export function tooManyValues(): Problem {
  return tooLarge(`has more than ${MAX_VALUES} values`);
}

/** Null means absent in protobuf's JSON. */
export function messageIn(value: unknown, name: string): Message {
  if (value === undefined || value === null) return {};
  if (typeof value !== 'object' || Array.isArray(value)) throw malformed(`${name} must be an object`);
  return value as Message;
}

export function messagesIn(holder: Message, name: string): Message[] {
  const list = holder[name] ?? [];
  if (!Array.isArray(list)) throw malformed(`${name} must be an array`);
  return list.map((item) => messageIn(item, `each of ${name}`));
}

/** What parsing would build, found without building it. The text need not be JSON. */
export function measureJson(text: string): { depth: number; values: number } {
  let [level, depth, values] = [0, 0, 0];
  for (let at = 0; at < text.length && values <= MAX_VALUES; at++) {
    const character = text[at];
    if (character === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
    } else if (character === ',') values++;
    else if (character === '}' || character === ']') level--;
    else if (character === '{' || character === '[') {
      values++;
      depth = Math.max(depth, ++level);
    }
  }
  return { depth, values };
}
