// Every function that a condition can call. Each checks its operands, and pays for its work before doing it.
import {
  celEnv,
  celFunc,
  celList,
  CelScalar,
  isCelError,
  isCelList,
  isCelMap,
  type CelEnv,
  type CelFunc,
  type CelList,
  type CelValue,
} from '@bufbuild/cel';
import { isReflectMessage } from '@bufbuild/protobuf/reflect';
import { timestampDate, TimestampSchema, type Timestamp } from '@bufbuild/protobuf/wkt';
import { CALENDAR, inZone } from './calendar.js';
import { fail, spend, WRONG_TYPE } from './evaluation.js';
import { matches } from './matches.js';
import { contains, equals, hasMember, isAmong, item, lengthOf, member, ON_NUMBERS } from './operators.js';
import { STRING_METHODS } from './strings.js';
import { noteIfWithheld, requireNotHidden, usable } from './values.js';

type Implementation = (...operands: CelValue[]) => CelValue;

const SEARCHES = ['contains', 'indexOf', 'split'];
const PARSERS = ['duration', 'timestamp', 'int', 'uint'];
const MAX_COMPUTED_PATTERN = 256;

/** The library's own functions. */
export const LIBRARY: CelEnv['funcs'] = celEnv({
  funcs: [
    ...STRING_METHODS,
    // CEL has this form too, but the library only the method.
    celFunc('matches', [CelScalar.STRING, CelScalar.STRING], CelScalar.BOOL, matches),
  ],
}).funcs;

function callLibrary(name: string, target: CelValue | undefined, args: CelValue[]): CelValue {
  const result = LIBRARY.find(name)!.call(0, target, args);
  if (result === undefined) fail(WRONG_TYPE);
  if (!isCelError(result)) return result;
  fail(/^[a-z]/.test(name) ? `${name}() cannot use its value` : 'a result is out of range');
}

const libraryEquals = (left: CelValue, right: CelValue): boolean =>
  callLibrary('_==_', undefined, [left, right]) === true;

/** One step is about a tenth of a microsecond. */
function costOf(name: string, [first, second]: CelValue[]): number {
  if (name === 'startsWith' || name === 'endsWith') return lengthOf(second) / 16;
  if (SEARCHES.includes(name))
    return (
      lengthOf(first) *
      ((name === 'split' ? 1 : name === 'indexOf' ? 1 / 4 : 1 / 16) + lengthOf(second) / 128)
    );
  // Such as getHours, which looks up a time zone if it is given one.
  if (name in CALENDAR) return second === undefined ? 20 : 2000 + lengthOf(second);
  if (PARSERS.includes(name)) return 20 + lengthOf(first) * 8;
  return (typeof first === 'object' ? 20 : 2) + (lengthOf(first) + lengthOf(second)) / 4;
}

function fromLibrary(name: string, isMethod: boolean): Implementation {
  const [onNumbers, onCalendar] = [ON_NUMBERS[name], CALENDAR[name]];
  return (...operands) => {
    const [first, second] = operands as [CelValue, CelValue];
    const result = onNumbers?.(first, second);
    if (result !== undefined) return result;
    if (name === '_+_' && isCelList(first) && isCelList(second)) {
      spend(first.size + second.size);
      return celList([...first, ...second]);
    }
    spend(costOf(name, operands));
    if (name === 'size' && isCelMap(first)) requireNotHidden(first);
    if (onCalendar && isReflectMessage(first, TimestampSchema)) {
      const time = timestampDate(first.message as Timestamp);
      if (operands.length === 1) return BigInt(onCalendar(time));
      return typeof second === 'string' ? BigInt(onCalendar(inZone(time, second))) : fail(WRONG_TYPE);
    }
    // CEL counts these in seconds, and the library in milliseconds.
    if (name === 'timestamp' && typeof first === 'bigint')
      return callLibrary(name, undefined, [first * 1000n]);
    return isMethod ? callLibrary(name, first, operands.slice(1)) : callLibrary(name, undefined, operands);
  };
}

function computedPattern(pattern: CelValue): CelValue {
  if (lengthOf(pattern) > MAX_COMPUTED_PATTERN)
    fail(`a computed regular expression has more than ${MAX_COMPUTED_PATTERN} characters`);
  spend(lengthOf(pattern) * 5000);
  return pattern;
}

/** A map's keys are sorted, as a bundle sorts them, so that a recorded call is judged as it was live. */
function range(within: CelValue): CelValue {
  if (!isCelList(within) && !isCelMap(within)) fail(WRONG_TYPE);
  spend(within.size * (isCelMap(within) ? 10 : 1));
  if (isCelMap(within)) {
    requireNotHidden(within);
    return celList([...within.keys()].sort((a, b) => (a < b ? -1 : 1)));
  }
  for (const each of within) noteIfWithheld(each);
  return within;
}

/** What `map` and `filter` have gathered. The library nests a list for each item, which overflows the stack. */
const gathered = new WeakMap<CelList, CelValue[]>();

function append(list: CelValue, last: CelValue): CelValue {
  const items = gathered.get(list as CelList) ?? [];
  items.push(...(last as CelList));
  const longer = celList(items);
  gathered.set(longer, items);
  return longer;
}

const OWN: Readonly<Record<string, Implementation>> = {
  '_==_': (left, right) => equals(left, right, libraryEquals),
  '_!=_': (left, right) => !equals(left, right, libraryEquals),
  '@in': (value, within) => contains(within, value, libraryEquals),
  among: (value, within) => isAmong(range(within) as CelList, value, libraryEquals),
  '_[_]': item,
  '.matches': matches,
  matches,
  member: (within, name) => member(within, name as string),
  has: (within, name) => hasMember(within, name as string),
  pattern: computedPattern,
  range,
  append,
  turn: (goesOn, steps) => {
    spend(Number(steps));
    return goesOn;
  },
};

/** The name under which a rewritten condition calls it. A method's name has a dot in front. */
export const guardedName = (name: string): string => `guarded ${name}`;

function guarded(name: string, operands: number, implementation: Implementation): CelFunc {
  const types = Array.from({ length: operands }, () => CelScalar.DYN);
  return celFunc(guardedName(name), types, CelScalar.DYN, (...values) => {
    spend(1);
    for (const value of values) usable(value);
    return usable(implementation(...values));
  });
}

export const ENVIRONMENT: CelEnv = celEnv({
  funcs: [
    ...Array.from(LIBRARY, ({ name, target, arguments: args }) =>
      guarded(target ? `.${name}` : name, args.length + (target ? 1 : 0), fromLibrary(name, !!target)),
    ),
    ...Object.entries(OWN).map(([name, own]) => guarded(name, own.length, own)),
  ],
});
