// A reply is journalled in parts as it arrives, and stored as their sum, which does not show how the network cut it.
// Each part has the shape of the whole, so one redaction hook serves for both.
import type { Fold } from '../calls/tool-answer.js';
import type { PieceFilter } from '../values/secrets.js';
import type { Credentials } from './credentials.js';
import { BodyMeter, bytesOf, contentOf, type Content, type Omitted } from './stored-body.js';

export interface StoredReply {
  readonly status: number;
  readonly statusText: string;
  readonly headers: Readonly<Record<string, string>>;
  /** Only after a redirect. */
  readonly url?: string;
  /** Null if the reply can have none. */
  readonly body?: Content | null;
  readonly omitted?: Omitted;
  /** The body was given up before its end. */
  readonly cancelled?: true;
}

/** On replay, `whole` tells a joined reply from the first parts of one that the bundle had no room for. */
export type ReplyPart = Partial<StoredReply> & { readonly whole?: true };

/** What SDKs act on, and what names the request and the model to their provider. */
const KEPT_HEADER =
  /^(?:content-(?:type|range)|etag|retry-after(?:-ms)?|x-should-retry|x-amzn-errortype|openai-model|(?:[\w-]+-)?request-?id)$/;
const URL_HEADER = /^(?:operation-)?location$/;

export function headOf(response: Response, credentials: Credentials): StoredReply {
  const headers: Record<string, string> = {};
  for (const [name, value] of response.headers) {
    if (URL_HEADER.test(name)) headers[name] = credentials.fromUrl(value);
    else if (name === 'link') headers[name] = value.replaceAll(/[^<>]+/g, (url) => credentials.fromUrl(url));
    // The length of a body that is there would only say how it was sent.
    else if (KEPT_HEADER.test(name) || (name === 'content-length' && (value === '0' || !response.body)))
      headers[name] = value;
  }
  const { status, statusText, redirected, url } = response;
  const body = response.body ? '' : null;
  return { status, statusText, headers, ...(redirected && { url: credentials.fromUrl(url) }), body };
}

/** Cuts a body into parts that split neither a secret nor a character. */
export class BodyParts {
  readonly #meter = new BodyMeter();
  #held = Buffer.alloc(0);

  constructor(private readonly secrets: PieceFilter) {}

  *add(bytes: Uint8Array): Generator<ReplyPart> {
    if (this.#meter.add(bytes).isOverLimit) return;
    const ready = this.#afterHeld(this.secrets.push(Buffer.from(bytes).toString('latin1')));
    const end = ready.length - unfinishedCharacter(ready);
    this.#held = ready.subarray(end);
    if (end > 0) yield { body: contentOf(ready.subarray(0, end)) };
  }

  *end(): Generator<ReplyPart> {
    if (this.#meter.isOverLimit) return yield { omitted: this.#meter.omitted() };
    const rest = this.#afterHeld(this.secrets.end());
    if (rest.length > 0) yield { body: contentOf(rest) };
  }

  #afterHeld(latin1: string): Buffer<ArrayBuffer> {
    return Buffer.concat([this.#held, Buffer.from(latin1, 'latin1')]);
  }
}

/** How many of the last bytes start a UTF-8 character that they do not finish. */
function unfinishedCharacter(bytes: Uint8Array): number {
  for (let count = 1; count <= Math.min(3, bytes.length); count++) {
    const leadingOnes = Math.clz32(~bytes[bytes.length - count]! << 24);
    if (leadingOnes !== 1) return leadingOnes > count ? count : 0;
  }
  return 0;
}

export const REPLY_FOLD: Fold = {
  join(chunks: unknown[]): unknown {
    const parts = chunks as ReplyPart[];
    if (typeof parts[0]!.status !== 'number') throw new TypeError('the redaction hook replaced the head');
    const { body, ...reply } = parts.reduce((sum, part) => Object.assign(sum, part), {});
    if (reply.omitted) return reply;
    return { ...reply, body: body === null ? null : joined(parts.map((part) => part.body ?? '')) };
  },
  sizeOf: (chunk: unknown): number => Buffer.byteLength((chunk as ReplyPart).body ?? ''),
  /** Cut as it was live, so that replies which are read side by side interleave as they did. */
  split(output: unknown, sizes: readonly number[]): unknown[] {
    const reply = { ...(output as StoredReply) };
    if (!reply.body || sizes.length < 2) return [{ ...reply, whole: true }];
    const bytes = bytesOf(reply.body);
    let at = 0;
    const cut = sizes.slice(1, -1).map((size) => ({ body: bytes.subarray(at, (at += size)) }));
    return [{ ...reply, body: '' }, ...cut, { body: bytes.subarray(at), whole: true }];
  },
};

function joined(contents: Content[]): Content {
  if (contents.every((content) => typeof content === 'string')) return contents.join('');
  return contentOf(Buffer.concat(contents.map(bytesOf)));
}
