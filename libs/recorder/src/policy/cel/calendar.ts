// The parts of a timestamp. The library's pass through the machine's own time zone, so they differ between machines
// when clocks change, and give the next day during a named zone's first hour.
import { LRUCache } from 'lru-cache';
import { fail } from './evaluation.js';

const DAY_MS = 86_400_000;

/** Each reads a date whose UTC fields are the local ones. */
export const CALENDAR: Readonly<Record<string, (local: Date) => number>> = {
  getFullYear: (local) => local.getUTCFullYear(),
  getMonth: (local) => local.getUTCMonth(),
  getDate: (local) => local.getUTCDate(),
  getDayOfMonth: (local) => local.getUTCDate() - 1,
  getDayOfWeek: (local) => local.getUTCDay(),
  getDayOfYear: (local) => (local.getTime() - new Date(local).setUTCMonth(0, 1)) / DAY_MS,
  getHours: (local) => local.getUTCHours(),
  getMinutes: (local) => local.getUTCMinutes(),
  getSeconds: (local) => local.getUTCSeconds(),
  getMilliseconds: (local) => local.getUTCMilliseconds(),
};

const OFFSET = /^([+-]?)(\d\d):(\d\d)(?::(\d\d))?$/;

const formats = new LRUCache<string, Intl.DateTimeFormat>({
  max: 16,
  memoMethod: (timeZone) => new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' }),
});

/** `zone` is an offset such as `+02:00`, or a name such as `Europe/Paris`. */
export function inZone(time: Date, zone: string): Date {
  const [, sign, hours = 0, minutes = 0, seconds = 0] =
    OFFSET.exec(zone) ?? OFFSET.exec(offsetOf(zone, time)) ?? [];
  const offset = (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)) * 1000;
  return new Date(time.getTime() + (sign === '-' ? -offset : offset));
}

/** Empty where the zone is at UTC. */
function offsetOf(zone: string, time: Date): string {
  try {
    return formats.memo(zone).format(time).split('GMT')[1]!;
  } catch {
    fail('a time zone is not known');
  }
}
