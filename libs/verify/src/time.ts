import { quote } from '#tlog';
import { VerifyError } from './errors.js';

const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /;

const CLOCK = String.raw`(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?(?: ?(?<zone>[a-z+-][^ ]*(?: [+-][\d:]+)?))?`;
const THEN_CLOCK = `(?:(?:t|,? )${CLOCK})?`;

const SPELLINGS = [
  String.raw`(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)${THEN_CLOCK}`,
  String.raw`(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)(?:t(?<hour>\d\d)(?<minute>\d\d)(?<second>\d\d)?(?<zone>[z+-].*)?)?`,
  String.raw`(?<day>\d\d?)[ -](?<month>[a-z]{3,9})[ -](?<year>\d{4})${THEN_CLOCK}`,
  String.raw`(?<month>[a-z]{3,9}) (?<day>\d\d?),? (?<year>\d{4})${THEN_CLOCK}`,
  // What date(1) and git print.
  String.raw`(?<month>[a-z]{3,9}) (?<day>\d\d?) (?<hour>\d\d):(?<minute>\d\d):(?<second>\d\d) (?<year>\d{4}) (?<zone>[^ ]+)`,
  String.raw`(?<month>[a-z]{3,9}) (?<day>\d\d?) ${CLOCK} (?<year>\d{4})`,
].map((spelling) => new RegExp(`^${spelling}$`));

/**
 * Unix milliseconds, from any spelling that means one moment on every machine. A date alone is the start of that
 * day in UTC. `Date.parse` will not do: it guesses at 01/02/2026, takes the local zone, and accepts 30 February.
 */
export function parseTime(text: string): number {
  const refuse = (cause: string): never => {
    throw new VerifyError(
      'malformed_time',
      `the time ${quote(text)} ${cause}; write it as 2026-12-25T16:00:00Z, or 2026-12-25 for the start of that day in UTC`,
    );
  };
  const clean = text.trim().toLowerCase().replace(/\s+/g, ' ').replace(WEEKDAY, '');
  if (/^@?\d{10}$/.test(clean)) return Number(clean.replace('@', '')) * 1000;
  if (/^\d{13}$/.test(clean)) return Number(clean);
  if (/^\d\d?[-/.]\d\d?[-/.]\d+/.test(clean)) refuse('is ambiguous: day and month could be in either order');

  const parts = SPELLINGS.map((spelling) => spelling.exec(clean)?.groups).find(Boolean);
  if (parts === undefined) return refuse('is not a date');
  const { year = '', month = '', day = '', hour, minute = '0', second = '0', fraction = '', zone } = parts;
  if (hour !== undefined && zone === undefined) refuse('is ambiguous: it has no time zone');
  const offset =
    offsetMinutes(zone ?? 'z') ?? refuse('is ambiguous: its time zone is not Z, UTC or an offset');

  const monthNumber = Number(month) || MONTHS.findIndex((name) => name.startsWith(month)) + 1;
  const [mm, dd, hh, mi, ss] = [monthNumber, day, hour ?? 0, minute, second].map((part) =>
    String(part).padStart(2, '0'),
  );
  const iso = `${year}-${mm}-${dd}T${hh}:${mi}:${ss}.${fraction.padEnd(3, '0').slice(0, 3)}Z`;
  const time = Date.parse(iso);
  if (formatTime(time) !== iso) refuse('is not in the calendar');
  return time - offset * 60_000;
}

function offsetMinutes(zone: string): number | undefined {
  if (/^(?:z|utc|gmt)$/.test(zone)) return 0;
  const offset = /^(?:utc|gmt)? ?([+-])([01]\d|2[0-3])(?::?([0-5]\d))?$/.exec(zone);
  if (offset === null) return undefined;
  const [, sign, hours, minutes = 0] = offset;
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
}

/** An entry may state a time beyond the range of `Date`. */
export function formatTime(time: number): string {
  return (new Date(time).toJSON() as string | null) ?? `${time} ms after 1970`;
}
