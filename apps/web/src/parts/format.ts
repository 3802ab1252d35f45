import { formatTime } from '#verify';

export function formatCount(count: number): string {
  return count.toLocaleString('en');
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

export function shortDigest(digest: string): string {
  return `${digest.slice(0, 12)}…`;
}

/** In UTC, so that two people who look at one entry read one time. Takes Unix milliseconds, or RFC 3339. */
export function formatMoment(time: number | string): string {
  return (typeof time === 'string' ? time : formatTime(time)).replace(/T(.{8}).*Z$/, ' $1 UTC');
}

const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
  ['second', 1000],
] as const;

export function formatDuration(milliseconds: number): string {
  const [unit, length] = UNITS.find(([, length]) => milliseconds >= 2 * length) ?? UNITS[3];
  return counted(Math.floor(milliseconds / length), unit);
}

/** The libraries' messages are clauses. */
export function sentence(clause: string): string {
  // One that starts with a name, a path or a URL keeps its spelling.
  return `${clause.replace(/^[a-z](?=[a-z']*[ ,:])/, (first) => first.toUpperCase())}.`;
}
