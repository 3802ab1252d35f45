import fc from 'fast-check';
import { expect, it } from 'vitest';
import { canonicalJson, parseStrictJson } from '#bundle';
import { SEED } from '../../../../test/support/fuzz.js';
import { Captured } from './captured.js';
import { decodeValue } from './decode.js';
import { describeValue } from './describe.js';
import { inMemberOrder } from './member-order.js';

const memberOrder = (json) => new Captured(json).order ?? [];
const key = fc.constantFrom('a', 'b', 'c', '', '2', '10', '__proto__');
const values = fc.anything({ key, maxKeys: 4, maxDepth: 3 });
const options = { seed: SEED, numRuns: 500 };

it('a stored value with its order gives the JSON text that the original gave', () => {
  const check = (value) => {
    const json = describeValue(value);
    expect(new Captured(json).text).toBe(canonicalJson(json));
    const replayed = decodeValue(inMemberOrder(parseStrictJson(canonicalJson(json)), memberOrder(json)));
    expect(JSON.stringify(replayed)).toBe(JSON.stringify(value));
  };
  fc.assert(fc.property(values, check), options);
});

it('takes nothing for sorted members, and one entry for any number of like rows', () => {
  expect(memberOrder({ a: { b: 1, c: 2 }, d: 3 })).toEqual([]);
  expect(memberOrder(Array.from({ length: 1000 }, () => ({ id: 1, cents: 2 })))).toEqual([[0, 1, 0]]);
});

it('an order that was tampered with changes no member', () => {
  const orders = fc.oneof(fc.anything(), fc.array(fc.array(fc.integer({ min: -1, max: 4 }))));
  const check = (value, order) => {
    const json = describeValue(value);
    expect(canonicalJson(inMemberOrder(json, order))).toBe(canonicalJson(json));
  };
  fc.assert(fc.property(values, orders, check), options);
});
