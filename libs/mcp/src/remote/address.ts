// No message here quotes the URL or a header's value: either may hold a secret.
import { unescape } from 'node:querystring';
import { credentialsInUrl, isCredentialName } from '#recorder';
import { McpError } from '../errors.js';

export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const OWN_HEADER =
  /^(accept(-encoding)?|connection|content-(encoding|length|type)|expect|host|keep-alive|last-event-id|te|trailer|transfer-encoding|upgrade|mcp-(method|name|param-.*|protocol-version|session-id))$/;
/** A shorter value could be any word or number, and to replace that everywhere would spoil the record. */
const MIN_SECRET_LENGTH = 8;

type Header = readonly [name: string, value: string];

export interface RemoteAddress {
  /** With its query, which is for the server alone. */
  readonly url: URL;
  /** By their names in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  /** What must reach neither the record nor stderr, should the server repeat it. */
  readonly secrets: readonly string[];
}

/** A user name and password in the URL become an `Authorization` header, as they do in curl. */
export function remoteAddress(text: string, given: readonly Header[]): RemoteAddress {
  const url = URL.canParse(text.trim()) ? new URL(text.trim()) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:')
    throw new McpError('usage', '--url must be like https://mcp.example/mcp or http://127.0.0.1:3000/mcp');
  const headers = new Map<string, string>();
  for (const [name, value] of given) {
    checkHeader(name, value);
    if (headers.has(name.toLowerCase())) throw refusal(`the header ${name} is given twice; keep one`);
    headers.set(name.toLowerCase(), value);
  }
  url.hash = '';
  const inUrl = [...credentialsInUrl(url.href), url.search.slice(1)].filter(isLong);
  if (url.username || url.password) {
    if (headers.has('authorization'))
      throw refusal('there is both an Authorization header and a user name in --url; keep one');
    const login = `${unescape(url.username)}:${unescape(url.password)}`;
    headers.set('authorization', `Basic ${Buffer.from(login).toString('base64')}`);
    url.username = url.password = '';
  }
  const secrets = new Set([...inUrl, ...[...headers].flatMap(secretsIn)]);
  return { url, headers: Object.fromEntries(headers), secrets: [...secrets] };
}

/** A URL as it may be printed and recorded. */
export function publicUrl({ origin, pathname }: URL): string {
  return origin + pathname;
}

function checkHeader(name: string, value: string): void {
  if (!HEADER_NAME.test(name))
    throw refusal('before the "=" comes only the name of a header, as in Authorization=MCP_AUTH');
  if (OWN_HEADER.test(name.toLowerCase()))
    throw refusal(`Holdfast sets the header ${name} itself; leave it out`);
  if (/[\r\n]/.test(value)) throw refusal(`the value for ${name} has a line end in it; put it on one line`);
  if (/[^\t -~]/.test(value))
    throw refusal(`the value for ${name} has a character that is not printable ASCII; copy it again`);
}

/** The value, and each part that a server may quote alone: a token without its scheme, a password, a cookie. */
function secretsIn([name, value]: Header): string[] {
  const [, scheme, token = value] = /^(\S+)\s+(\S+)$/.exec(value) ?? [];
  const login = scheme?.toLowerCase() === 'basic' ? Buffer.from(token, 'base64').toString() : '';
  const cookies = name === 'cookie' ? value.split(';') : [];
  const parts = [
    // With no password, the user name is the key.
    login.slice(login.indexOf(':') + 1) || login.slice(0, -1),
    ...cookies.map((pair) => pair.slice(pair.indexOf('=') + 1)),
  ];
  const whole = [value, token];
  return [...(isCredentialName(name) ? whole : whole.filter(isLong)), ...parts.filter(isLong)];
}

function isLong(value: string): boolean {
  return value.trim().length >= MIN_SECRET_LENGTH;
}

function refusal(cause: string): McpError {
  return new McpError('usage', `--header-from-env: ${cause}`);
}
