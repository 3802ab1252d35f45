// A value as lines, for a terminal, a spreadsheet or a page. Our words and the run's text are kept apart to the end.
import type { Content } from './activity.js';
import { joinChunks, joinEvents, type JoinedText } from './streams.js';
import { CHUNKS, readJsonText, readValue, type Value } from './value.js';

/** A string is ours. `text` is the run's: a front end makes its control characters visible, and isolates its direction. */
export type Span = string | { readonly text: string };

export interface Line {
  readonly depth: number;
  readonly spans: readonly Span[];
  /** One whole line of a longer text, unquoted. A front end sets it off with a margin, also where it wraps it. */
  readonly block?: true;
}

/** JSON inside a text inside JSON is laid out to this depth, and further in stays text. */
const MAX_NESTED_TEXTS = 3;
/** A longer one stays text too: laid out, it takes some twenty times its size in memory. */
const MAX_JSON_TEXT = 2 ** 22;
/** Parsing could round a number so long. */
const LONG_NUMBER = /[:,[]\s*-?(?:(?=\d*\.)[\d.]{24}|\d{17,}[.e]|[\d.]+e[+-]?\d{3})/i;
/** Where models' streams have the pieces of an answer. */
const SPELLED =
  /(?:^|\.)(?:content|text|delta|arguments|partial_json|thinking|reasoning\w*|response|token)$/i;
const DASH: readonly Span[] = ['- '];
const BARE_NAME = /^[A-Za-z_$][\w$./-]{0,63}$/;

const strictUtf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/**
 * The first line has depth 0 and starts with `lead`. What fits in `width` characters stays on one line. The run's text
 * is always quoted or in a block, and ours is in angle brackets, so neither can pass for the other.
 */
export function contentLines(content: Content, lead: readonly Span[] = [], width = 80): Iterable<Line> {
  if (content.state !== 'shown') return [{ depth: 0, spans: [...lead, `<${content.state}>`] }];
  return linesOf(readValue(content.value), lead, 0, { width, nesting: 0 });
}

export function quoted(text: string): Span[] {
  return ['"', { text: text.replace(/["\\]/g, '\\$&') }, '"'];
}

/** A name needs no quotes if it is one plain word. */
export function nameSpans(name: string): Span[] {
  return BARE_NAME.test(name) ? [{ text: name }] : quoted(name);
}

interface Frame {
  readonly width: number;
  readonly nesting: number;
}

function* linesOf(value: Value, lead: readonly Span[], depth: number, frame: Frame): Generator<Line> {
  const spans = [...lead];
  if (addInline(value, spans, frame.width - 2 * depth - lengthOf(lead)) >= 0) return yield { depth, spans };
  if (typeof value === 'string') return yield* textLines(value, lead, depth, frame);
  if (value.kind === 'literal') return yield { depth, spans: [...lead, value.text] };
  if (value.kind === 'bytes') {
    const text = textIn(value.bytes);
    if (text !== undefined)
      return yield* linesOf(text, [...lead, bytesLabel(value.bytes), ' '], depth, frame);
    yield { depth, spans: [...lead, bytesLabel(value.bytes, ', in base64')] };
    return yield { depth: depth + 1, spans: [{ text: value.base64 }], block: true };
  }
  if (value.kind === 'described') {
    const { what, value: inner } = value;
    const head = [...lead, ...labelOf(value)];
    if (inner === undefined) return yield { depth, spans: head };
    yield* linesOf(inner, [...head, ' '], depth, frame);
    if (what === CHUNKS && typeof inner === 'object' && inner.kind === 'list')
      yield* joinedLines(joinChunks(inner.items), depth + 1, frame);
    return;
  }
  const { length } = value.kind === 'list' ? value.items : value.members;
  if (length === 0) return yield { depth, spans: [...lead, value.kind === 'list' ? '[]' : '{}'] };
  // As in YAML, a record's first member shares the line of its dash.
  let isBesideDash = value.kind === 'record' && lead === DASH;
  if (!isBesideDash) yield { depth, spans: lead };
  if (value.kind === 'list') {
    for (const item of value.items) yield* linesOf(item, DASH, depth + 1, frame);
    return;
  }
  for (const [name, member] of value.members) {
    for (const line of linesOf(member, [...nameSpans(name), ': '], depth + 1, frame)) {
      yield isBesideDash ? { depth, spans: [...DASH, ...line.spans] } : line;
      isBesideDash = false;
    }
  }
}

function* textLines(text: string, lead: readonly Span[], depth: number, frame: Frame): Generator<Line> {
  const inner = { ...frame, nesting: frame.nesting + 1 };
  const canNest = inner.nesting <= MAX_NESTED_TEXTS;
  const json = canNest && text.length <= MAX_JSON_TEXT ? readJsonText(text) : undefined;
  if (json !== undefined && !LONG_NUMBER.test(text))
    return yield* linesOf(json, [...lead, '<JSON text> '], depth, inner);
  if (text === '') return yield { depth, spans: [...lead, '""'] };
  yield { depth, spans: lead };
  for (let at = 0; at <= text.length;) {
    const end = text.indexOf('\n', at);
    const line = text.slice(at, end === -1 ? undefined : end);
    at += line.length + 1;
    yield { depth: depth + 1, spans: [{ text: end === -1 ? line : line.replace(/\r$/, '') }], block: true };
  }
  if (canNest) yield* joinedLines(joinEvents(text), depth + 1, inner);
}

function* joinedLines(joined: readonly JoinedText[], depth: number, frame: Frame): Generator<Line> {
  for (const { path, text } of joined) {
    if (path === '') yield* linesOf(text, ['<joined> '], depth, frame);
    else if (SPELLED.test(path)) yield* linesOf(text, ['<joined ', ...quoted(path), '> '], depth, frame);
  }
}

/** Gives the room that is left, and gives up as soon as there is none, so that a large value costs no more. */
function addInline(value: Value, spans: Span[], room: number): number {
  const add = (...more: Span[]): number => {
    spans.push(...more);
    return (room -= lengthOf(more));
  };
  if (room < 0) return -1;
  if (typeof value === 'string')
    return value.length > room || /\n|^\s*(?:\{\s*"|\[\s*["{])/.test(value) ? -1 : add(...quoted(value));
  switch (value.kind) {
    case 'literal':
      return add(value.text);
    case 'bytes': {
      if (value.bytes.length > room) return -1;
      const text = textIn(value.bytes);
      if (text === undefined)
        return add(bytesLabel(value.bytes, ', in base64'), ' ', ...quoted(value.base64));
      return addInline(text, spans, add(bytesLabel(value.bytes), ' '));
    }
    case 'described':
      if (value.what === CHUNKS || (value.name ?? '').length > room) return -1;
      add(...labelOf(value));
      return value.value === undefined ? room : addInline(value.value, spans, add(' '));
    case 'list':
      add('[');
      for (const [i, item] of value.items.entries())
        if ((room = addInline(item, spans, i === 0 ? room : add(', '))) < 0) return -1;
      return add(']');
    case 'record':
      add('{');
      for (const [i, [name, member]] of value.members.entries()) {
        if (name.length > room) return -1;
        if ((room = addInline(member, spans, add(i === 0 ? '' : ', ', ...nameSpans(name), ': '))) < 0)
          return -1;
      }
      return add('}');
  }
}

function labelOf({ what, name }: { what: string; name?: string }): Span[] {
  return name ? [`<${what} `, ...nameSpans(name), '>'] : [`<${what}>`];
}

function bytesLabel({ length }: Uint8Array, form = ''): string {
  return `<${length} ${length === 1 ? 'byte' : 'bytes'}${form}>`;
}

function textIn(bytes: Uint8Array): string | undefined {
  try {
    const text = strictUtf8.decode(bytes);
    return /[\0-\x08\x0e-\x1a]/.test(text) ? undefined : text;
  } catch {
    return undefined;
  }
}

function lengthOf(spans: readonly Span[]): number {
  return spans.reduce((sum, span) => sum + (typeof span === 'string' ? span : span.text).length, 0);
}
