import { parseDecimal } from '#tlog';

export type Order = 'oldest' | 'newest';

/** A page of a list holds the entries nearest to this index, on one side of it. */
export type Cursor = { readonly after: number } | { readonly before: number };

export interface SearchPlace {
  readonly view: 'search';
  readonly text: string;
  readonly order: Order;
  /** A search may give several lists. The others are at their first page. */
  readonly turned?: { readonly list: string; readonly cursor: Cursor };
}

/** Addresses lie in the fragment, so the log needs no route for them, under whatever path it is mounted. */
export type Place =
  | { readonly view: 'log' | 'verify' | 'unknown' }
  | { readonly view: 'entry'; readonly index: number }
  | SearchPlace;

export const LOG_ADDRESS = '#/';
export const VERIFY_ADDRESS = '#/verify';

export function entryAddress(index: number): string {
  return `#/entries/${index}`;
}

export function searchAddress(text: string, order: Order = 'oldest', turned?: SearchPlace['turned']): string {
  const members = { q: text, ...(order === 'newest' && { order }), list: turned?.list, ...turned?.cursor };
  const query = Object.entries(members).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, `${value}`]],
  );
  return `#/search?${new URLSearchParams(query).toString()}`;
}

export function placeOf(fragment: string): Place {
  const [, path = '', query] = /^#?\/?([^?]*?)\/?(?:\?(.*))?$/s.exec(fragment) ?? [];
  if (path === '') return { view: 'log' };
  if (path === 'verify') return { view: 'verify' };
  if (path === 'search') return searchPlace(new URLSearchParams(query));
  const index = parseDecimal(/^entries\/(.*)/.exec(path)?.[1] ?? '');
  return index === undefined ? { view: 'unknown' } : { view: 'entry', index };
}

function searchPlace(query: URLSearchParams): SearchPlace {
  const [after, before] = ['after', 'before'].map((name) => parseDecimal(query.get(name) ?? ''));
  const cursor = after !== undefined ? { after } : before !== undefined ? { before } : undefined;
  return {
    view: 'search',
    text: query.get('q') ?? '',
    order: query.get('order') === 'newest' ? 'newest' : 'oldest',
    turned: cursor && { list: query.get('list') ?? '', cursor },
  };
}
