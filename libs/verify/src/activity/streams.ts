// A model spells a name over several chunks. Joined, it can be read and found.
import { readJsonText, type Value } from './value.js';

export interface JoinedText {
  /** Where its pieces stand in each chunk, as `choices[0].delta.content`; empty if they are the chunks. */
  readonly path: string;
  readonly text: string;
}

type Piece = string | Uint8Array;

const MAX_NAME_IN_PATH = 64;
const EVENT_LINE = /^(?:data: ?)?(\{[^\n\r]*)/gm;

/** For each place at which several chunks have text or bytes, all of that in order. */
export function joinChunks(chunks: Iterable<Value>): JoinedText[] {
  const top = new Place('');
  const places = [top];
  for (const chunk of chunks) top.gather(chunk, places);
  return places.flatMap(({ path, pieces }) => (pieces.length > 1 ? { path, text: join(pieces) } : []));
}

/** The same for a body of server-sent events, or of JSON lines. */
export function joinEvents(text: string): JoinedText[] {
  return text.includes('\n') ? joinChunks(eventsIn(text)) : [];
}

function* eventsIn(text: string): Generator<Value> {
  for (const [, line] of text.matchAll(EVENT_LINE)) {
    const event = readJsonText(line!);
    if (event !== undefined) yield event;
  }
}

class Place {
  readonly pieces: Piece[] = [];
  #inner?: Map<string, Place>;

  constructor(readonly path: string) {}

  gather(value: Value | undefined, all: Place[]): void {
    if (value === undefined) return;
    if (typeof value === 'string') this.pieces.push(value);
    else if (value.kind === 'bytes') this.pieces.push(value.bytes);
    else if (value.kind === 'described') this.gather(value.value, all);
    else if (value.kind === 'list') {
      value.items.forEach((item, i) => {
        (indexOf(item) === undefined ? this.#at(`[${i}]`, all) : this).gather(item, all);
      });
    } else if (value.kind === 'record') {
      // Models interleave the pieces of several answers, and number them so.
      const index = indexOf(value);
      const place = index === undefined ? this : this.#at(`[${index}]`, all);
      for (const [name, member] of value.members) place.#at(`.${name}`, all).gather(member, all);
    }
  }

  #at(part: string, all: Place[]): Place {
    let place = (this.#inner ??= new Map()).get(part);
    if (place === undefined) {
      const short = part.length > MAX_NAME_IN_PATH ? `${part.slice(0, MAX_NAME_IN_PATH)}…` : part;
      place = new Place(this.path === '' ? short.replace(/^\./, '') : this.path + short);
      this.#inner.set(part, place);
      all.push(place);
    }
    return place;
  }
}

function indexOf(value: Value): string | undefined {
  if (typeof value === 'string' || value.kind !== 'record') return undefined;
  const index = value.members.find(([name]) => name === 'index')?.[1];
  return typeof index === 'object' && index.kind === 'literal' ? index.text : undefined;
}

function join(pieces: readonly Piece[]): string {
  const partial = new TextDecoder('utf-8', { ignoreBOM: true });
  const texts = pieces.map((piece) =>
    typeof piece === 'string' ? piece : partial.decode(piece, { stream: true }),
  );
  return texts.join('') + partial.decode();
}
