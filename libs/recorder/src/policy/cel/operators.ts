// Where conditions are not plain CEL: there is one kind of number, and values of two kinds do not compare.
import {
  celList,
  CelScalar,
  isCelList,
  isCelMap,
  isCelUint,
  type CelList,
  type CelValue,
} from '@bufbuild/cel';
import { quote } from '#tlog';
import { fail, spend, WRONG_TYPE } from './evaluation.js';
import { kindOf, requireNotHidden, usable } from './values.js';

type Numeric = bigint | number;

/** Undefined leaves operands of other types to the library. */
type Operator = (left: CelValue, right: CelValue) => CelValue | undefined;
type LibraryEquals = (left: CelValue, right: CelValue) => boolean;

const TWO_KINDS = 'it compares values of different types';

/** A bigint if it is whole, so that it is exact at any size. */
function numberIn(value: CelValue): Numeric | undefined {
  if (typeof value === 'bigint') return value;
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : value;
  return isCelUint(value) ? value.value : undefined;
}

const onNumbers =
  (operate: (left: Numeric, right: Numeric) => CelValue): Operator =>
  (left, right) => {
    const [a, b] = [numberIn(left), numberIn(right)];
    return a === undefined || b === undefined ? undefined : operate(a, b);
  };

const arithmetic = (
  whole: (a: bigint, b: bigint) => Numeric,
  fractional: (a: number, b: number) => number,
): Operator =>
  onNumbers((a, b) =>
    numberIn(
      typeof a === 'bigint' && typeof b === 'bigint' ? whole(a, b) : fractional(Number(a), Number(b)),
    )!,
  );

const divisor = <Value extends Numeric>(value: Value): Value =>
  Number(value) === 0 ? fail('it divides by zero') : value;

export const ON_NUMBERS: Readonly<Record<string, Operator>> = {
  '_<_': onNumbers((a, b) => a < b),
  '_<=_': onNumbers((a, b) => a <= b),
  '_>_': onNumbers((a, b) => a > b),
  '_>=_': onNumbers((a, b) => a >= b),
  '_+_': arithmetic(
    (a, b) => a + b,
    (a, b) => a + b,
  ),
  '_-_': arithmetic(
    (a, b) => a - b,
    (a, b) => a - b,
  ),
  '_*_': arithmetic(
    (a, b) => a * b,
    (a, b) => a * b,
  ),
  // It never truncates, or `cents / 100 > 100` would let 10050 through.
  '_/_': arithmetic(
    (a, b) => (a % divisor(b) === 0n ? a / b : Number(a) / Number(b)),
    (a, b) => a / divisor(b),
  ),
  '_%_': arithmetic(
    (a, b) => a % divisor(b),
    (a, b) => a % divisor(b),
  ),
  '-_': (value) => (typeof value === 'bigint' ? -value : undefined),
  type: (value) => (numberIn(value) === undefined ? undefined : CelScalar.DOUBLE),
};

/** In CEL "20000" is simply not 20000, and so would pass a rule that blocks that number. Here it fails. */
export function equals(left: CelValue, right: CelValue, library: LibraryEquals): boolean {
  spend(1);
  usable(left);
  usable(right);
  if (left === null || right === null) return left === right;
  if (kindOf(left) !== kindOf(right)) fail(TWO_KINDS);
  if (isCelList(left) && isCelList(right)) {
    if (left.size !== right.size) return false;
    for (let i = 0; i < left.size; i++) if (!equals(left.get(i)!, right.get(i)!, library)) return false;
    return true;
  }
  if (isCelMap(left) && isCelMap(right)) {
    for (const map of [left, right]) requireNotHidden(map);
    if (left.size !== right.size) return false;
    // Every member is compared, so that the outcome does not depend on their order.
    let same = true;
    for (const [key, value] of left) {
      const other = lookUp(right, key);
      same = other !== undefined && equals(value, other, library) && same;
    }
    return same;
  }
  spend(Math.min(lengthOf(left), lengthOf(right)) / 16);
  return typeof left === 'string' ? left === right : library(left, right);
}

/** As `exists` does, it overlooks the items that cannot be compared only if another is equal. */
export function contains(within: CelValue, value: CelValue, library: LibraryEquals): boolean {
  if (isCelMap(within)) {
    if (lookUp(within, value) !== undefined) return true;
    const [key] = within.keys();
    return key !== undefined && equals(value, key, library);
  }
  if (!isCelList(within)) fail(WRONG_TYPE);
  spend(within.size);
  let failure: Error | undefined;
  for (const item of within) {
    try {
      if (equals(value, item, library)) return true;
    } catch (error) {
      failure ??= error as Error;
      spend(0);
    }
  }
  if (failure) throw failure;
  return false;
}

/** For a list that the policy spells out, whose types are all meant. One in the arguments might hide "1" beside 2. */
export function isAmong(items: CelList, value: CelValue, library: LibraryEquals): boolean {
  spend(items.size);
  const alike = [...items].filter((item) => kindOf(item) === kindOf(value));
  return contains(alike.length > 0 ? celList(alike) : items, value, library);
}

/** `name` is from the policy's own text, so a failure may quote it. */
export function member(within: CelValue, name: string): CelValue {
  if (!isCelMap(within)) fail(`it reads the member ${quote(name)} of a value that is no object`);
  const value = lookUp(within, name);
  return value === undefined ? fail(`the member ${quote(name)} is missing`) : value;
}

export function hasMember(within: CelValue, name: string): boolean {
  // A call with no parameters has the empty list as its arguments.
  if (isCelList(within) && within.size === 0) return (requireNotHidden(within, name), false);
  if (!isCelMap(within)) fail(`it looks for the member ${quote(name)} in a value that is no object`);
  return lookUp(within, name) !== undefined;
}

export function item(within: CelValue, key: CelValue): CelValue {
  const value = lookUp(within, key);
  return value === undefined ? fail('a key or index is missing') : value;
}

function lookUp(within: CelValue, key: CelValue): CelValue | undefined {
  const index = numberIn(key);
  if (isCelList(within) && typeof index === 'bigint') return within.get(Number(index));
  if (!isCelMap(within)) fail(WRONG_TYPE);
  // For a number that is not there, the library goes through all the keys.
  spend(index === undefined ? lengthOf(key) / 16 : within.size);
  const name = index ?? (typeof key === 'string' || typeof key === 'boolean' ? key : undefined);
  const value = name === undefined ? undefined : within.get(name);
  if (value === undefined) requireNotHidden(within, String(name));
  return value;
}

export function lengthOf(value: CelValue | undefined): number {
  return typeof value === 'string' || value instanceof Uint8Array ? value.length : 0;
}
