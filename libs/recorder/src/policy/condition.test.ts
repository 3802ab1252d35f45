import fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { canonicalJson, omitted, parseStrictJson } from '#bundle';
import { damagedTexts, SEED } from '../../../../test/support/fuzz.js';
import { describeLive, describeValue } from '../values/describe.js';
import { compileCondition } from './cel/compile.js';
import { ConditionError, HIDDEN_MEMBER } from './condition.js';

const onStored = (text, stored, isRecorded = false) =>
  compileCondition(text)({ tool: 'pay.refund', args: () => stored, isRecorded });

/** True, false, or the cause of the failure. */
function answer(text, args) {
  const answered = onStored(text, describeLive(args));
  return answered.cause ?? answered;
}

const TWO_KINDS = 'it compares values of different types';
const WRONG_TYPE = 'a value has the wrong type';
const TOO_COSTLY = 'it takes more than 5000000 steps';
const upTo = (length) => Array.from({ length }, (_, i) => i);

describe('numbers', () => {
  it.each([
    ['args.a > 10000', 10000.5],
    ['args.a > 9999.5 && args.a == 10000.0 && args.a == 10000u && args.a != 1.5', 10000],
    ['args.a in [1.0, 2.5] && 1.0 in [args.a] && args.a in {1: "x"}', 1],
    ['[args.a] == [2.0] && {"k": args.a} == {"k": 2.0}', 2],
    ['args.a * 1.5 == 15 && args.a + 0.5 == 10.5 && 0.5 - args.a == -9.5', 10],
    ['args.a * 2 == 3 && -args.a < -1 && args.a % 1 == 0.5', 1.5],
    ['args.a / 100 > 100 && int(args.a / 100) == 100 && args.a % 2 == 0', 10050],
    ['args.a + 2 > 9007199254740992', Number.MAX_SAFE_INTEGER],
    ['args.a > 9007199254740992.0 && args.a != 9007199254740992.0', 2n ** 53n + 1n],
    ['args.a * args.a > 9223372036854775807 && args.a + 1 > args.a', 2n ** 70n],
    ['args.a > 10000 && args.a + 1 > args.a', 1e300],
    ['args.a > 1e308', Infinity],
    ['args.a == 0 && ["x"][args.a] == "x" && type(args.a) == type(0.5)', -0],
    ['type(args.a) in [int, double] && args.a > 100.0 && args.a % 1 == 0', 5000],
    ['type(args.a) in [int, double] && args.a > 100 && args.a % 1 != 0', 5000.5],
  ])('%s holds for %s', (text, a) => {
    expect(answer(text, { a })).toBe(true);
  });

  it('compare as they do in JavaScript', () => {
    const number = fc.oneof(fc.integer({ min: -2, max: 2 }), fc.double({ noNaN: true }), fc.bigInt());
    const text = '[args.a < args.b, args.a >= args.b, args.a == args.b, args.a in [args.b]] == args.right';
    const property = fc.property(number, number, (a, b) => {
      const same = !(a < b) && !(b < a);
      expect(answer(text, { a, b, right: [a < b, a >= b, same, same] })).toBe(true);
    });
    fc.assert(property, { seed: SEED, numRuns: 200 });
  });

  it.each(['args.a > 1', 'args.a <= 1', 'args.a != 1', 'args.a in [1]', '[args.a].exists(x, x > 1)'])(
    'NaN fails %s',
    (text) => expect(answer(text, { a: NaN })).toBe('a number is NaN'),
  );

  it.each([
    ['args.a > 10000', '20000', WRONG_TYPE],
    ['args.a > 10000', null, WRONG_TYPE],
    ['args.a * 2 > 10000', '20000', WRONG_TYPE],
    ['args.a == 20000', '20000', TWO_KINDS],
    ['args.a != 20000', '20000', TWO_KINDS],
    ['args.a in [20000, true]', '20000', TWO_KINDS],
    ['args.a in {20000: true}', '20000', TWO_KINDS],
    ['20000 in args.a', [1, '20000'], TWO_KINDS],
    ['args.a == {"cents": [20000]}', { cents: ['20000'] }, TWO_KINDS],
    ['args.a == "admin"', ['admin'], TWO_KINDS],
    ['args.a == true', 'true', TWO_KINDS],
    ['double(args.a) > 10000', 'many', 'a number is NaN'],
    ['int(args.a) > 10000', 'many', 'int() cannot use its value'],
    ['args.a - args.a > 1', Infinity, 'a number is NaN'],
    ['1 / args.a > 1', 0, 'it divides by zero'],
    ['args.a * args.a > 1', 1e300, 'a number is too large'],
  ])('%s fails for %j', (text, a, cause) => {
    expect(answer(text, { a })).toBe(cause);
  });
});

describe('arguments', () => {
  class Refund {
    cents = 5;
    onDone = () => {};
  }
  const cyclic = { cents: 5 };
  cyclic.self = cyclic;

  it.each([
    ['!has(args.a) && size(args) == 0', { a: undefined }],
    ['has(args.a) && "a" in args && args.a == null && args.a != 1', { a: null }],
    ['!has(args.a)', undefined],
    ['!has(args.a)', []],
    ['args[0] == "x" && args[1].cents == 5 && args[2] == null', ['x', { cents: 5 }, undefined]],
    ['args.startsWith("rm ") && tool == "pay.refund"', 'rm -r'],
    ['args.a - timestamp("2030-01-01T00:00:00Z") == duration("1h")', { a: new Date('2030-01-01T01:00Z') }],
    ['timestamp(args.a).getFullYear() == 2030', { a: 1_900_000_000 }],
    ['args.a == b"hi" && size(args.b) == 2', { a: Buffer.from('hi'), b: new Uint8Array(2) }],
    [
      'args.k == 1 && args[2] == "two"',
      new Map([
        ['k', 1],
        [2, 'two'],
      ]),
    ],
    ['"x" in args.a', { a: new Set(['x']) }],
    ['args.cents == 5', new Refund()],
    ['args.cents == 5', cyclic],
    ['args.a == "1.50"', { a: { toJSON: () => '1.50' } }],
    ['args.a.startsWith("https://example.com/")', { a: new URL('https://example.com') }],
    ['!has(args.constructor) && !has(args.__proto__) && !("toString" in args)', {}],
    [
      'args.constructor == 1 && args.__proto__.a == 2 && !has(args.a)',
      JSON.parse('{"constructor":1,"__proto__":{"a":2}}'),
    ],
    ['args.value == 1', { $typeName: 'google.protobuf.BoolValue', value: 1 }],
    ['args["$holdfast:omitted"] == 1', { '$holdfast:omitted': 1 }],
    ['args.a.trim().lowerAscii().split("@")[1].matches("(?i)^EXAMPLE")', { a: ' A@Example.com' }],
    ['args.filter(x, x > 0).map(x, [x].map(y, y * 2)) + [[]] == [[2], [4], []] // doubled', [0, 1, 2]],
    ['matches(args.a, "^" + tool)', { a: 'pay.refund' }],
    ['args.missing > 1 || args.a == 1', { a: 1 }],
    ['!(args.a in [true, "true"]) && !(args.a in {"true": 1, true: 1})', { a: false }],
    ['args.substring(size(args) - 4) == ".exe" && args.substring(0, 2) == "😀a"', '😀a.exe'],
    ['[args.charAt(0), args.charAt(1), args.charAt(3)] == ["😀", "a", ""]', '😀a😀'],
    ['[args.indexOf("a"), args.indexOf("😀", 1), args.indexOf("b")] == [1, 2, -1]', '😀a😀'],
    ['args.split("") == ["😀", "a"] && args.split("", 0) == []', '😀a'],
    ['args.split(" ", 2) == ["sudo", "rm -rf"] && size(args.split(" ", -1)) == 3', 'sudo rm -rf'],
  ])('%s holds, live and once written (%#)', (text, args) => {
    expect(answer(text, args)).toBe(true);
    expect(onStored(text, parseStrictJson(canonicalJson(describeValue(args))), true)).toBe(true);
  });

  it.each([
    ['args.cents > 1', { cents: undefined }, 'the member "cents" is missing'],
    ['args.cents > 1', ['hunter2'], 'it reads the member "cents" of a value that is no object'],
    ['has(args.cents)', 'hunter2', 'it looks for the member "cents" in a value that is no object'],
    ['args[args.a] > 1', { a: 'hunter2' }, 'a key or index is missing'],
    ['args.a', { a: 'hunter2' }, 'it gives neither true nor false'],
    ['args.a && true', { a: 'hunter2' }, WRONG_TYPE],
    ['size({args.a: 1, args.a: 2}) > 0', { a: 'hunter2' }, WRONG_TYPE],
    ['timestamp(args.a) > timestamp(0)', { a: 'hunter2' }, 'timestamp() cannot use its value'],
    ['tool.matches(args.a)', { a: '(hunter2' }, 'a regular expression is not valid'],
    ['args.substring(2) == ""', '😀', 'substring() cannot use its value'],
    ['args.substring(1, 0) == ""', 'ab', 'substring() cannot use its value'],
    ['args.charAt(-1) == ""', 'ab', 'charAt() cannot use its value'],
    ['args.onDone != null', new Refund(), 'a value is not plain data'],
    ['args.a > timestamp(0)', { a: new Date(NaN) }, 'a value is not plain data'],
  ])('%s fails without quoting them (%#)', (text, args, cause) => {
    expect(answer(text, args)).toBe(cause);
  });

  class Removal {
    path = '/';
    get force() {
      return true;
    }
  }
  class Quiet {
    force = true;
    toJSON = () => ({ path: '/' });
  }

  it.each([
    ['a getter', new Removal()],
    ['inherited', Object.assign(Object.create({ force: true }), { path: '/' })],
    ['not enumerable', Object.defineProperty({ path: '/' }, 'force', { value: true })],
    ['behind toJSON', new Quiet()],
    ['behind its own toJSON', { force: true, toJSON: () => ({ path: '/' }) }],
    [
      'in a Proxy',
      new Proxy({ path: '/' }, { get: (target, name) => target[name] ?? (name === 'force' || undefined) }),
    ],
  ])('are never said to lack a member that is %s', (_, a) => {
    for (const text of [
      'has(args.a.force)',
      '"force" in args.a',
      'size(args.a) > 1',
      'args.a.exists(name, name == "force")',
      'args.a != {"path": "/"}',
    ])
      expect(answer(text, { a })).toBe(HIDDEN_MEMBER);
    expect(answer('args.a.path == "/"', { a })).toBe(true);
  });

  it('are not said to lack a member that toJSON leaves out further down', () => {
    const args = { files: [{ force: true }], toJSON: () => ({ files: [{}] }) };
    expect(answer('args.files.exists(file, has(file.force))', args)).toBe(HIDDEN_MEMBER);
  });

  it('lack what an instance really lacks, though a bundle cannot show that', () => {
    expect(answer('has(args.recursive)', new Removal())).toBe(false);
    expect(answer('size(args) == 2', new Refund())).toBe(true);
    expect(onStored('has(args.force)', describeValue(new Removal()), true).needsWithheld).toBe(true);
  });

  it("show an instance's credentials live, and withhold them once written", () => {
    const args = Object.assign(new Refund(), { auth: 'none' });
    expect(answer('args.auth == "none"', args)).toBe(true);
    expect(onStored('args.auth == "none"', describeValue(args), true).needsWithheld).toBe(true);
  });

  it('are read once for all the rules of a call, and may fail to be', () => {
    let reads = 0;
    const args = () => {
      reads++;
      throw new Error('hunter2');
    };
    const call = { tool: 'pay', args, isRecorded: false };
    for (const text of ['true', 'args.a'])
      expect(compileCondition(text)(call).cause).toBe('the arguments cannot be read');
    expect(reads).toBe(1);
  });

  it('that are stored as a size and a hash fail every condition', () => {
    expect(onStored('true', omitted(1e8, 'ab'))).toEqual({
      cause: 'the arguments are not stored whole',
      needsWithheld: true,
    });
  });

  it('with one member stored that way fail only the conditions that use it', () => {
    const stored = { cents: 5, file: omitted(1e8, 'ab') };
    expect(onStored('args.cents == 5 && has(args.file)', stored)).toBe(true);
    expect(onStored('size(args.file) > 100', stored).cause).toBe('it needs a value that is not stored');
  });

  it('with a secret replaced give an answer only where the secret cannot matter', () => {
    const stored = { cents: 5, key: 'Bearer __secret__', all: ['a', '__secret__'], by: { __secret__: 1 } };
    const recorded = (text) => onStored(text, stored, true);
    for (const text of [
      'args.cents == 5',
      'has(args.key)',
      'args.key == "x" || args.cents == 5',
      '"a" in args.all',
    ])
      expect(recorded(text)).toBe(true);
    for (const text of [
      'size(args.key) > 1',
      '"b" in args.all',
      'args.all.exists(x, x == "b")',
      'has(args.by.x)',
    ])
      expect(recorded(text).needsWithheld).toBe(true);
    expect(recorded('args.missing > 1').needsWithheld).toBe(false);
    expect(onStored('size(args.key) > 1', stored)).toBe(true);
  });
});

describe('the parts of a time', () => {
  afterEach(() => void vi.unstubAllEnvs());

  it.each([
    ['2030-01-04T23:30:00Z', 'getDayOfWeek("Europe/Paris")', 6],
    ['2030-07-04T23:30:00Z', 'getHours("America/St_Johns")', 21],
    ['2030-01-04T23:30:00Z', 'getHours("UTC")', 23],
    ['2030-01-04T23:30:00Z', 'getDate("+01:00")', 5],
    ['2030-01-04T23:30:00Z', 'getMinutes("-02:30")', 0],
    ['2030-03-31T02:30:00Z', 'getHours()', 2],
    ['2030-07-01T00:30:00Z', 'getDayOfYear()', 181],
  ])("of %s, %s is %i in any machine's zone", (time, method, part) => {
    vi.stubEnv('TZ', 'Europe/Paris');
    expect(answer(`args.${method} == ${part}`, new Date(time))).toBe(true);
  });

  it('fail in an unknown zone', () => {
    expect(answer('args.getHours("Mars") > 1', new Date(0))).toBe('a time zone is not known');
  });
});

describe('work', () => {
  const KEYS = 'AKIA[0-9A-Z]{16}|ghp_[A-Za-z0-9]{36}|sk-[A-Za-z0-9]{20,100}';
  const binary = upTo(10_000)
    .map((n) => n.toString(2))
    .join('');

  it.each([
    ['args.all(a, args.all(b, args.all(c, true)))', upTo(1000)],
    ['args.all(a, a in args)', upTo(10_000)],
    ['args.all(a, args.exists(b, true))', upTo(10_000)],
    ['args.all(a, args.all(b, b.missing)) || true', upTo(1000)],
    ['args.a.contains(args.b)', { a: 'a'.repeat(1e6), b: `${'a'.repeat(5000)}b${'a'.repeat(5000)}` }],
    ['args.matches("1[01]{1000}c")', binary],
    ['args.matches("1[01]{20}c|x{1000}")', binary],
    ['args.matches("[ab]{1000}$")', `${'ab'.repeat(1e5)}c`],
    [`[args]${'.map(x, x + x)'.repeat(40)}.size() > 0`, 'a'],
    [`[args]${'.map(x, [x, x])'.repeat(40)}.all(x, x == x)`, 'a'],
  ])('is refused past the limit (%#)', (text, args) => {
    expect(answer(text, args)).toBe(TOO_COSTLY);
  });

  it.each([
    ['size(args.filter(x, x >= 0).map(x, x * 2)) == 50000', upTo(50_000)],
    ['!args.matches("(?i)drop\\\\s+table") && !args.contains("password")', 'drop it '.repeat(125_000)],
    [
      `!args.matches("${KEYS}") && (args + "sk-" + "${'a'.repeat(20)}").matches("${KEYS}")`,
      'a risk-free task, '.repeat(60_000),
    ],
    ['!args.matches("^(a+)+$")', `${'a'.repeat(10_000)}!`],
  ])('on large arguments is within it (%#)', (text, args) => {
    const { stackTraceLimit } = Error;
    expect(answer(text, args)).toBe(true);
    expect(Error.stackTraceLimit).toBe(stackTraceLimit);
  });
});

describe('a condition that does not compile', () => {
  it.each([
    [' ', 'it is empty'],
    ['args.a >', 'not valid CEL'],
    ['args.a = 1', 'compare with =='],
    ['args.a > 1 and true', 'write &&'],
    ['args.a > 10_000', 'no separators'],
    ['args.a == “x”', 'straight quotes'],
    ['cents > 1', '"cents" is not a variable'],
    ['args.all(x, true) && x', '"x" is not a variable'],
    ['type(args.a) == double && args.a > 100.0', 'type(x) in [int, double]'],
    ['type(args.a) != int', 'x % 1 == 0'],
    ['type(args.a) in [int, string]', 'numbers have one type'],
    ['args.a.includes("x")', '"includes" is not a function'],
    ['args.a.startsWith(1)', 'there is no dyn.startsWith(number)'],
    ['contains(args.a, "x")', 'there is no contains(dyn, string)'],
    ['tool > 1', 'there is no string > number'],
    ['size(args) == "1"', 'there is no number == string'],
    ['tool.name == "x"', 'a map is needed'],
    ['args.all(x, x + 1)', 'a bool is needed'],
    ['has(args)', 'has() takes a member'],
    ['Refund{a: 1} == args', '"Refund" is not a type'],
    ['args.a.matches("(")', 'not a regular expression'],
    ['args.a.matches("(?=a)")', "RE2's syntax"],
    ['args.a > timestamp("2030-01-01")', 'write a timestamp as'],
    ['args.a > duration("1 day")', 'write a duration as'],
    ['tool in ["pay.Refund"]', 'write "pay.refund"'],
    [`${'('.repeat(8000)}true${')'.repeat(8000)}`, 'nests too deeply'],
    [`args${'.a'.repeat(101)}`, 'nests too deeply'],
    [`"${'a'.repeat(16_384)}" == ""`, 'more than 16384 characters'],
    ...['1', 'tool', 'null', 'args.a + args.b', 'args.a ? 1 : "x"', 'args.map(x, true)'].map((text) => [
      text,
      'never give true or false',
    ]),
  ])('is refused with its cause (%#)', (text, words) => {
    expect(() => compileCondition(text)).toThrow(words);
  });

  it('throws nothing else, however it is damaged', () => {
    const sound =
      'has(args.a) && args.a.exists(x, -x[0] * 1.5 in {1: 2}) ? tool.matches("a") : size(b"") > 1u';
    const property = fc.property(damagedTexts([sound]), (text) => {
      let condition;
      try {
        condition = compileCondition(text);
      } catch (error) {
        expect(error).toBeInstanceOf(ConditionError);
        return;
      }
      const answered = condition({ tool: 'a', args: () => ({ a: [[1]] }), isRecorded: false });
      expect(typeof answered === 'boolean' || typeof answered.cause === 'string').toBe(true);
    });
    fc.assert(property, { seed: SEED, numRuns: 500 });
  });
});
