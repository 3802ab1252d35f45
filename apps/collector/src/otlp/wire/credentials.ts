// Some instrumentations copy a request's headers and URL onto its span, and a sealed bundle cannot be cleaned.
import { isCredentialName } from '#recorder';

const REMOVED = '__credential__';
const HEADER =
  /^(?:(?:http|rpc(?:\.\w+)?)\.(?:request|response)\.(?:header|metadata)|ai\.request\.headers)\./;
const URL_KEYS = new Set(['url.full', 'url.original', 'url.query', 'http.url', 'http.target']);
const USERINFO = /(?<=\/\/)[^/?#]*(?=@)/g;
const PARAMETER = /(?<=^|[?&#;])([^=?&#;]+)=[^?&#;]+/g;

/** An attribute's value as it may be stored. */
export function withoutCredentials(key: string, value: unknown): unknown {
  if (URL_KEYS.has(key) && typeof value === 'string')
    return value
      .replaceAll(USERINFO, REMOVED)
      .replaceAll(PARAMETER, (whole, name: string) =>
        isCredentialName(name) ? `${name}=${REMOVED}` : whole,
      );
  if (!HEADER.test(key)) return value;
  const name = key.replace(HEADER, '');
  return isCredentialName(name) || /authorization|cookie/i.test(name) ? REMOVED : value;
}
