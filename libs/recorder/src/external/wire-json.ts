// JSON as peers send it. Unlike a bundle's, it may hold lone surrogates and integers of any size.
import { randomUUID } from 'node:crypto';

/** Stands before the digits of a number while it travels as a string. No peer can know it. */
const EXACT = randomUUID();
const WRAPPED = new RegExp(`"${EXACT}([^"]+)"`, 'g');
/** Longer ones are rounded, as fractions are. Python draws the same line. */
const LARGE_INTEGER = /^-?\d{16,4300}$/;

export interface WireJson {
  /** Integers beyond 2^53 are bigints. */
  readonly value: unknown;
  /** Where a member is named twice, so that parsers disagree: in a message itself, or only further in. */
  readonly duplicates?: 'envelope' | 'content';
}

/** Throws on what is not JSON. */
export function parseWireJson(text: string): WireJson {
  const plain: unknown = JSON.parse(text);
  const token = /[":{}]|-?\d[\d.eE+-]*/g;
  let [depth, members, envelopeMembers] = [0, 0, 0];
  let exact = '';
  let copied = 0;
  for (let match = token.exec(text); match !== null; match = token.exec(text)) {
    const [spelling] = match;
    if (spelling === ':') {
      members++;
      if (depth === 1) envelopeMembers++;
    } else if (spelling === '{') depth++;
    else if (spelling === '}') depth--;
    else if (spelling === '"') token.lastIndex = endOfString(text, token.lastIndex);
    else if (LARGE_INTEGER.test(spelling) && !Number.isSafeInteger(Number(spelling))) {
      exact += `${text.slice(copied, match.index)}"${EXACT}${spelling}"`;
      copied = token.lastIndex;
    }
  }
  const value: unknown = copied === 0 ? plain : JSON.parse(exact + text.slice(copied), reviveInteger);
  if (countMembers(plain, 'all') === members) return { value };
  return { value, duplicates: countMembers(plain, 'outermost') === envelopeMembers ? 'content' : 'envelope' };
}

/** For a line that is only changed and written again: `formatWireJson` spells each number as it was here. */
export function parseKeepingNumbers(text: string): unknown {
  const token = /"|-?\d[\d.eE+-]*/g;
  let exact = '';
  let copied = 0;
  for (let match = token.exec(text); match !== null; match = token.exec(text)) {
    if (match[0] === '"') token.lastIndex = endOfString(text, token.lastIndex);
    else {
      exact += `${text.slice(copied, match.index)}"${EXACT}${match[0]}"`;
      copied = token.lastIndex;
    }
  }
  return JSON.parse(exact + text.slice(copied));
}

export function formatWireJson(value: unknown): string {
  return JSON.stringify(value, wrapNumber).replace(WRAPPED, '$1');
}

function endOfString(text: string, start: number): number {
  let at = start;
  while (text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at + 1;
}

function countMembers(value: unknown, objects: 'all' | 'outermost'): number {
  let members = 0;
  for (const unseen = [value]; unseen.length > 0;) {
    const next = unseen.pop();
    if (typeof next !== 'object' || next === null) continue;
    const children = Object.values(next);
    if (!Array.isArray(next)) members += children.length;
    if (objects === 'all' || Array.isArray(next)) for (const child of children) unseen.push(child);
  }
  return members;
}

function reviveInteger(_name: string, value: unknown): unknown {
  return typeof value === 'string' && value.startsWith(EXACT) ? BigInt(value.slice(EXACT.length)) : value;
}

/** The numbers that JSON.stringify would refuse or change. */
function wrapNumber(_name: string, value: unknown): unknown {
  if (typeof value === 'bigint') return EXACT + value;
  if (Object.is(value, -0)) return `${EXACT}-0.0`;
  if (value === Infinity || value === -Infinity) return `${EXACT}${Math.sign(value)}e999`;
  return value;
}
