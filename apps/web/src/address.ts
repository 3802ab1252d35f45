import { parseDecimal } from '#tlog';

/** Addresses lie in the fragment, so the log needs no route for them, under whatever path it is mounted. */
export type Place =
  | { readonly view: 'log' | 'verify' | 'unknown' }
  | { readonly view: 'entry'; readonly index: number }
  | { readonly view: 'search'; readonly text: string };

export const LOG_ADDRESS = '#/';
export const VERIFY_ADDRESS = '#/verify';

export function entryAddress(index: number): string {
  return `#/entries/${index}`;
}

export function searchAddress(text: string): string {
  return `#/search?${new URLSearchParams({ q: text }).toString()}`;
}

export function placeOf(fragment: string): Place {
  const [, path = '', query] = /^#?\/?([^?]*?)\/?(?:\?(.*))?$/s.exec(fragment) ?? [];
  if (path === '') return { view: 'log' };
  if (path === 'verify') return { view: 'verify' };
  if (path === 'search') return { view: 'search', text: new URLSearchParams(query).get('q') ?? '' };
  const index = parseDecimal(/^entries\/(.*)/.exec(path)?.[1] ?? '');
  return index === undefined ? { view: 'unknown' } : { view: 'entry', index };
}
