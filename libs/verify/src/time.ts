import { datedAfter, type ListedEntry } from '#anchor';
import { quote } from '#tlog';
import { toProblem, VerifyError } from './problems/errors.js';
import type { Problem } from './problems/problem.js';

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

const MONTH = '(0[1-9]|1[0-2])';
const DAY = String.raw`(0[1-9]|[12]\d|3[01])`;
const HOUR = String.raw`([01]\d|2[0-4])`;
const COMPACT_DATE = new RegExp(
  String.raw`^(19[7-9]\d|20\d\d)${MONTH}${DAY}(?:${HOUR}(?:([0-5]\d)([0-5]\d)?)?)?$`,
);
/**
 * The other ways to run a date and an hour together: year first in two digits, and year last. Neither matches the Unix
 * times of 2017 to 2033, which begin with 15 to 19, or a script that passes `date +%s` would fail now and then.
 */
const OTHER_COMPACT_DATE = new RegExp(
  String.raw`^(?!1[5-9])(?:[2-9]\d${MONTH}${DAY}${HOUR}[0-5]\d|(?:${MONTH}${DAY}|${DAY}${MONTH})20\d\d${HOUR})$`,
);

/** The time in UTC that digits such as 202501011200 spell, year first. */
export function spelledByDigits(digits: string): string | undefined {
  const [, year, month, day, hour = '00', minute = '00', second = '00'] = COMPACT_DATE.exec(digits) ?? [];
  return year && `${year}-${month}-${day}T${hour}:${minute}:${second}Z`;
}

/**
 * Unix milliseconds, from any spelling that means one moment on every machine. A date alone is the start of that
 * day in UTC. `Date.parse` will not do: it guesses at 01/02/2026, takes the local zone, and accepts 30 February.
 */
export function parseTime(text: string): number {
  const refuse = (
    cause: string,
    advice = 'it as 2026-12-25T16:00:00Z, or 2026-12-25 for the start of that day in UTC',
  ): never => {
    throw new VerifyError('malformed_time', `the time ${quote(text)} ${cause}; write ${advice}`);
  };
  const clean = text.trim().toLowerCase().replace(/\s+/g, ' ').replace(WEEKDAY, '');
  if (/^@\d{10}$/.test(clean)) return Number(clean.slice(1)) * 1000;
  if (/^\d{10}(?:\d{3})?$/.test(clean)) {
    const seconds = clean.slice(0, 10);
    const date = spelledByDigits(seconds);
    if (date === undefined && !OTHER_COMPACT_DATE.test(seconds)) return Number(clean.padEnd(13, '0'));
    refuse(
      'is ambiguous: it could be a date or Unix time',
      `${date ?? 'as in 2026-12-25T16:00:00Z'} for the one, or @${seconds} for the other`,
    );
  }
  const spelled = clean.length > 10 ? spelledByDigits(clean) : undefined;
  if (spelled !== undefined) refuse('is ambiguous: it has no time zone', `it as ${spelled}, if it is in UTC`);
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

/** Of an entry that is dated too late. `witnessedAt` is that of a checkpoint that covers it. */
export function dateProblem(
  { index, entry }: ListedEntry,
  witnessedAt: number | undefined,
): Problem | undefined {
  const now = Date.now();
  const bound = datedAfter(entry.time, { now, witnessedAt });
  if (bound === undefined) return undefined;
  const time = formatTime(entry.time);
  return toProblem(
    bound === 'cosignatures'
      ? { kind: 'dated_after_cosignatures', index, time, witnessedTime: formatTime(witnessedAt! * 1000) }
      : { kind: 'dated_after_now', index, time, now: formatTime(now) },
  );
}
