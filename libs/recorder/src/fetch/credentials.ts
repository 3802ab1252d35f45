import { unescape } from 'node:querystring';
import { canonicalJson, type Json } from '#bundle';
import { decodeValue } from '../values/decode.js';
import { describeValue } from '../values/describe.js';
import { Secrets, type PieceFilter } from '../values/secrets.js';

/** No escaping changes it, so a URL that an agent is given on replay is recorded again as it was. */
const REMOVED = '__credential__';
/** Tried on a name in lower case, with no punctuation. A cursor such as `page_token` is no credential. */
const CREDENTIAL_NAME =
  /^(?:key|sig|code|pass|pwd|jwt|auth|authorization|bearer|hmac|appid|xamz.*|xgoog.*)$|(?:api|access|app|auth|secret|private|subscription|license)key(?:id)?$|(?<!page|next|continuation|sync|pagination)token$|(?:secret|password|passwd|signature|credentials?|assertion)$/;
/** Up to the last `@` before the path, as a URL is parsed. */
const USERINFO = /(?<=\/\/)[^/?#]*(?=@)/g;
/** Also inside another's value, which may be a URL with parameters of its own. */
const PARAMETER_NAME = /(?<=[?&#;])([^=?&#;]+)=/g;
/** A shorter value could be any word or number, so it is removed only where a URL has it. */
const MIN_LENGTH = 8;

export const isCredentialName = (name: string): boolean =>
  CREDENTIAL_NAME.test(
    unescape(name)
      .toLowerCase()
      .replaceAll(/[^a-z]/g, ''),
  );

/** Keeps one request's credentials out of its record: those in its URL, and the values of its headers. */
export class Credentials {
  readonly #urls: readonly string[];
  readonly #values: readonly string[];
  readonly #headerValues: readonly string[];
  readonly #all: readonly string[];

  /** `urls`: as the caller spelled it, and as it was parsed. */
  constructor(urls: readonly string[], headers: readonly [name: string, value: string][]) {
    this.#urls = urls;
    this.#values = longestFirst(urls.flatMap(credentialsInUrl));
    this.#headerValues = longestFirst(headers.map(([, value]) => value.trim()));
    // Without a scheme such as `Bearer`.
    const sent = headers.flatMap(([name, value]) =>
      isCredentialName(name) ? value.trim().split(' ').slice(-1) : [],
    );
    this.#all = longestFirst([...this.#values, ...sent].map((value) => value.trim()));
  }

  /** For the request's URL, and any that the reply gives, which may hold the first as a parameter. */
  fromUrl(url: string): string {
    return removeAll(withoutCredentials(url), this.#values);
  }

  /** For the reply's body, in which a server may quote the request. `secrets` are the run's. */
  fromBody(secrets: PieceFilter): PieceFilter {
    if (this.#all.length === 0) return secrets;
    const own = new Secrets(this.#all).pieces();
    return { push: (piece) => own.push(secrets.push(piece)), end: () => own.push(secrets.end()) + own.end() };
  }

  /** `fetch` quotes a URL or a header that it cannot use. Gives `thrown` itself if it quotes no credential. */
  fromError(thrown: unknown): unknown {
    const described = describeValue(thrown);
    const cleaned = mapStrings(described, (text) => this.#fromText(text));
    return canonicalJson(cleaned) === canonicalJson(described) ? thrown : decodeValue(cleaned);
  }

  #fromText(text: string): string {
    // Whole, since a URL that does not parse may have spaces in it.
    for (const url of this.#urls) text = text.replaceAll(url, () => withoutCredentials(url));
    return removeAll(text.replaceAll(/\S+/g, withoutCredentials), [...this.#headerValues, ...this.#values]);
  }
}

/** Where the credentials among a URL's parameters start and end. */
function credentialSpans(url: string): [number, number][] {
  const spans: [number, number][] = [];
  for (const { 0: whole, 1: name, index } of url.matchAll(PARAMETER_NAME)) {
    if (index < (spans.at(-1)?.[1] ?? 0) || !isCredentialName(name!)) continue;
    const start = index + whole.length;
    spans.push([start, start + url.slice(start).search(/[&#]|$/)]);
  }
  return spans;
}

function withoutCredentials(url: string): string {
  return credentialSpans(url)
    .reduceRight((rest, [start, end]) => rest.slice(0, start) + REMOVED + rest.slice(end), url)
    .replaceAll(USERINFO, REMOVED);
}

export function credentialsInUrl(url: string): string[] {
  const userinfo = (url.match(USERINFO) ?? []).map((both) => both.slice(both.indexOf(':') + 1));
  const parameters = credentialSpans(url).map((span) => url.slice(...span));
  return [...userinfo, ...parameters].flatMap((value) => [
    value,
    unescape(value),
    encodeURIComponent(value.toWellFormed()),
  ]);
}

const longestFirst = (values: string[]): string[] =>
  [...new Set(values)].filter((value) => value.length >= MIN_LENGTH).sort((a, b) => b.length - a.length);

const removeAll = (text: string, values: readonly string[]): string =>
  values.reduce((rest, value) => rest.replaceAll(value, REMOVED), text);

function mapStrings(json: Json, change: (text: string) => string): Json {
  if (typeof json === 'string') return change(json);
  if (typeof json !== 'object' || json === null) return json;
  if (Array.isArray(json)) return json.map((item) => mapStrings(item, change));
  return Object.fromEntries(Object.entries(json).map(([name, item]) => [name, mapStrings(item, change)]));
}
