import { createHash } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { inspect } from 'node:util';
import { runInNewContext, runInThisContext } from 'node:vm';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { canonicalJson, omitted, parseStrictJson, skipped } from '#bundle';
import { SEED } from '../../../../test/support/fuzz.js';
import { corrupt } from '../faults/corrupt.js';
import { decodeValue, isExact } from './decode.js';
import { describeValue, MAX_VALUE_BYTES, plainMessage } from './describe.js';
import { encodeValue, MAX_VALUE_DEPTH } from './encode.js';
import { Secrets } from './secrets.js';

const stored = (value, depth = 0, replacing = {}) => canonicalJson(describeValue(value, depth, replacing));
const replayed = (value) => decodeValue(parseStrictJson(stored(value)));
const partsOf = (value) => Object.values(describeValue(value))[0];
const sha256 = (data) => createHash('sha256').update(data).digest('hex');
const expectForAll = (arbitrary, check) =>
  fc.assert(fc.property(arbitrary, check), { seed: SEED, numRuns: 1500 });
const fail = () => {
  throw new Error('no');
};

class Receipt {
  constructor(members) {
    Object.defineProperties(this, Object.getOwnPropertyDescriptors(members));
  }
}
class Shown {
  #json;
  constructor(json) {
    this.#json = json;
  }
  toJSON() {
    return this.#json;
  }
}
class Rows extends Array {}
class Index extends Map {}
class Declined extends TypeError {}

function revoked(target) {
  const { proxy, revoke } = Proxy.revocable(target, {});
  revoke();
  return proxy;
}

const ODDITIES = [
  () => fail,
  () => Symbol('\ud83d'),
  () => Symbol.for('flag'),
  () => Symbol(),
  () => new URL('https://pw@example.com/a?b=pw'),
  () => new URL('https://example.com:8443'),
  () => new URLSearchParams('a=pw'),
  () => /pw\//gu,
  () => Float32Array.of(0.5),
  () => new Uint16Array(Uint8Array.from(Buffer.from('pw')).buffer),
  () => new DataView(new ArrayBuffer(2)),
  () => new ArrayBuffer(3),
  () => new SharedArrayBuffer(1),
  () => Object.assign(Buffer.from('pw'), { type: 'text' }),
  () => Object.assign(new Date(0), { zone: 'UTC' }),
  () => Object.assign(new Date(NaN), { zone: 'UTC' }),
  () => Object.assign(new Map(), { [Symbol('inner')]: 1 }),
  () => Object.assign([], { 1_000_000_000: 1 }),
  () => /a/.exec('a'),
  ...['pw', 0.5, false, 1n, Symbol()].map((primitive) => () => Object(primitive)),
  () => new Response('body', { headers: { 'set-cookie': 'a', etag: 'pw' } }),
  () => new Request('https://example.com'),
  () => new Blob(['a']),
  () => new ReadableStream(),
  () => Readable.from([]),
  () => Promise.resolve(),
  () => AbortSignal.abort(),
  () => new WeakMap(),
  () => [].values(),
  () => new DOMException('late', 'TimeoutError'),
  () => [revoked({})],
  () => [revoked(fail)],
  () => new Proxy(new Map(), {}),
  () => new Proxy({}, { ownKeys: fail }),
  () => Object.create(Date.prototype),
  () => Object.create(URL.prototype),
  () => Object.create(Error.prototype),
  () => Object.create({ inherited: 1 }),
  () => Object.defineProperty({}, 'a', { get: fail, enumerable: true }),
  () => new Receipt(Object.defineProperty({}, 'a', { get: fail, enumerable: true })),
  () => ({ toJSON: fail }),
  () => ({ [Symbol.iterator]: fail }),
  () => process.env,
  () => runInNewContext('[new RangeError("far"), /a/, new (class Far { a = 1 })(), new Int8Array(1)]'),
];

const text = fc.constantFrom(
  ...'pw a\npw \ud83d __proto__ constructor toJSON toString name message cause code stack length 0'.split(
    ' ',
  ),
  'password',
  '$holdfast:cycle',
);
const { anything, plain } = fc.letrec((tie) => {
  const leaf = fc.oneof(text, fc.constantFrom(null, undefined, true, 1, 0.5, 5n));
  const members = (of) => fc.array(fc.tuple(text, tie(of)), { maxLength: 3 }).map(Object.fromEntries);
  const items = (of) => fc.array(tie(of), { maxLength: 3 });
  const withMembers = (make) =>
    fc.tuple(tie('anything'), members('anything')).map(([inner, more]) => {
      const made = make(inner);
      // To replace a stack, V8 first writes it out, from a name that may be anything.
      delete made.stack;
      return Object.defineProperties(made, Object.getOwnPropertyDescriptors(more));
    });
  return {
    plain: fc.oneof({ maxDepth: 3 }, leaf, items('plain'), members('plain')),
    anything: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(
        leaf,
        fc.constantFrom(...ODDITIES).map((make) => make()),
      ),
      items('anything'),
      members('anything'),
      items('anything').map((list) => new Set(list)),
      fc.tuple(tie('anything'), tie('anything')).map((pair) => new Map([pair])),
      fc.tuple(tie('anything'), tie('anything')).map((pair) => new Index([pair])),
      items('anything').map((list) => Rows.from(list)),
      members('anything').map((data) => new Receipt(data)),
      tie('anything').map((json) => new Shown(json)),
      withMembers((inner) => ({ [Symbol.for('key')]: inner })),
      withMembers((cause) => new Declined('pw', { cause })),
      withMembers((inner) => new AggregateError([inner])),
      // A cycle, through each kind of holder.
      fc.tuple(tie('anything'), fc.nat(6)).map(([inner, kind]) => {
        const loop = [inner];
        const holders = [{ loop }, { '\n': loop }, new Set([loop]), new Index([[loop, loop]])];
        const holder = [...holders, new Receipt({ loop }), new Shown(loop), new Error('', { cause: loop })][
          kind
        ];
        loop.push(holder, loop);
        return holder;
      }),
    ),
  };
});

describe('a description', () => {
  it('has the bytes of the strict encoding, wherever that succeeds', () => {
    const kinds = { withBigInt: true, withDate: true, withMap: true, withSet: true };
    expectForAll(fc.oneof(plain, fc.anything({ maxDepth: 2, ...kinds })), (value) => {
      expect(stored(value)).toBe(canonicalJson(encodeValue(value)));
      expect(isExact(describeValue(value))).toBe(true);
    });
  });

  it('of what a replay gave is the description that it was made from', () => {
    const room = fc.oneof(fc.constant(MAX_VALUE_DEPTH), fc.integer({ min: 1, max: 9 }));
    const secrets = fc.constantFrom(undefined, new Secrets(['pw', '8443']));
    expectForAll(fc.tuple(anything, room, secrets), ([value, levels, secrets]) => {
      const depth = MAX_VALUE_DEPTH - levels;
      const first = stored(value, depth, { secrets });
      const again = decodeValue(parseStrictJson(first, { maxDepth: levels }));
      expect(stored(again, depth, { secrets })).toBe(first);
      expect(stored(again, depth)).toBe(first);
      if (secrets) expect(first).not.toContain('pw');
    });
  });

  it.each(ODDITIES.map((make, i) => [i, make]))(
    'of oddity %i gives a value that can be printed',
    (_, make) => {
      const again = replayed(make());
      expect(stored(again)).toBe(stored(make()));
      expect(inspect(again)).toBeTypeOf('string');
    },
  );

  it('has the spelling that the manual gives', () => {
    const manual = readFileSync(new URL('../../../../docs/reference/values.md', import.meta.url), 'utf8');
    const rows = [...manual.split('## Descriptions')[1].matchAll(/^\| `(.+?)` +\| `(.+?)` +\|[^|]+\|$/gm)];
    expect(rows).toHaveLength(9);
    for (const [, source, spelling] of rows) expect(stored(runInThisContext(`(${source})`))).toBe(spelling);
  });

  it('uses up no stream, body or iterator', async () => {
    const held = [new Response('a'), Readable.from(['b']), new Blob(['c']).stream(), ['d'].values()];
    describeValue(held);
    expect(await held[0].text()).toBe('a');
    expect(await held[1].toArray()).toEqual(['b']);
    expect(held[2].locked).toBe(false);
    expect([...held[3]]).toEqual(['d']);
  });

  it("reads a plain object's getter once, and never an instance's or a remote object's", () => {
    const read = [];
    const getter = (name) => ({ get: () => read.push(name), enumerable: true });
    const remote = new Proxy(new Receipt({}), { get: (_, name) => void read.push(name) });
    const instance = Object.defineProperty(new Receipt({}), 'body', getter('instance'));
    describeValue([Object.defineProperty({}, 'a', getter('plain')), instance, remote]);
    expect(read).toEqual(['plain']);
  });

  it('holds no credential of a client, a socket or the environment', () => {
    const key = 'k'.repeat(20);
    const client = new Receipt({
      apiKey: key,
      token: key,
      _options: { headers: new Headers({ Authorization: key }), 'x-api-key': key, client_secret: key },
      socket: Object.assign(new EventEmitter(), { _header: key }),
      nextPageToken: 'cursor',
    });
    const failed = Object.assign(new Error('401'), { config: { headers: { Cookie: key } } });
    const hiding = Object.assign(new Shown({ id: 1 }), { hash: key });
    const text = stored([client, failed, hiding, process.env]);
    expect(text).not.toContain(key);
    expect(text).not.toContain('PATH');
    expect(text).toContain('cursor');
  });
});

describe('a replay', () => {
  it.each([
    new URL('https://example.com/a'),
    /a/giu,
    Float64Array.of(0.5, NaN),
    Uint8Array.of(1, 2).buffer,
    Object(5n),
    new RangeError('far', { cause: new Error('below') }),
    new AggregateError([new TypeError('a')], 'all failed'),
    new DOMException('late', 'TimeoutError'),
  ])('gives %o back as itself', (value) => {
    expect(replayed(value)).toStrictEqual(value);
    expect(replayed(value).constructor).toBe(value.constructor);
    expect(isExact(describeValue(value))).toBe(true);
  });

  it.each([
    new Receipt({ at: new Date(0), cents: 5 }),
    new Shown({ amount: '5.00' }),
    new Shown('5.00'),
    Rows.of(1, 2),
    Object.assign([], { 2: 'c' }),
    Object.assign(new Declined('no'), { code: 'card', status: 402 }),
    new Response('a'),
    { a: 1, f: fail, s: Symbol() },
    {
      a: 1,
      toJSON() {
        return Object.assign({}, this, { b: 2 });
      },
    },
  ])('comes near to %o, with the same class name and JSON', (value) => {
    expect(JSON.stringify(replayed(value))).toBe(JSON.stringify(value));
    expect(replayed(value).constructor.name).toBe(value.constructor.name);
    expect(isExact(describeValue(value))).toBe(false);
  });

  it('closes a cycle, and makes a function that says why it cannot run', () => {
    const order = new Receipt({ cancel: fail, lines: [] });
    order.lines.push({ order });
    const again = replayed(order);
    expect(again.lines[0].order).toBe(again);
    expect(again.cancel).toThrow('only its name was recorded');
  });

  it("gives a framework's error the members and flags that it is known by", () => {
    const flag = Symbol.for('framework.error');
    const interrupt = { name: 'GraphInterrupt', interrupts: [{ value: 'approve?' }], [flag]: true };
    const again = replayed(Object.assign(new Declined('paused'), interrupt));
    expect(again).toBeInstanceOf(TypeError);
    expect({ ...again }).toEqual(interrupt);
    expect(again.stack).toMatch(/^GraphInterrupt: paused\n/);
  });

  it('is safe on any tags that another program wrote', () => {
    const name = fc.constantFrom(
      ...'class base value json data symbols name enumerable for bytes sha256 length __proto__'.split(' '),
    );
    const tag = fc.constantFrom(...'instance error cycle symbol function omitted object map set'.split(' '));
    const word = fc.constantFrom(...'Array Map URL Buffer Error Function String constructor'.split(' '));
    const { json } = fc.letrec((tie) => {
      const parts = fc.array(fc.tuple(name, tie('json')), { maxLength: 4 }).map(Object.fromEntries);
      const named = fc.tuple(word, word, parts).map(([a, base, more]) => ({ class: a, base, ...more }));
      const tagged = fc.tuple(tag, fc.oneof(tie('json'), named)).map(([a, b]) => ({ [`$holdfast:${a}`]: b }));
      const leaf = fc.oneof(word, name, fc.integer({ min: -1, max: 4 }), fc.constant(null));
      return {
        json: fc.oneof({ maxDepth: 4 }, leaf, fc.array(tie('json'), { maxLength: 2 }), parts, tagged),
      };
    });
    const corrupted = fc
      .tuple(anything, fc.bigInt(0n, 2n ** 64n - 1n))
      .map(([value, mask]) => corrupt(describeValue(value), mask));
    const shared = () => [Object, Array, Error, Map].map(({ prototype }) => Reflect.ownKeys(prototype));
    const before = shared();
    expectForAll(fc.oneof(json, corrupted), (written) => {
      expect(() => [isExact(written), stored(decodeValue(written))]).not.toThrow();
    });
    expect(shared()).toEqual(before);
  });
});

describe('an error', () => {
  it('is stored without its stack, and with its causes to a depth of 8', () => {
    const nested = Array.from({ length: 20 }).reduce((cause) => new Error('failed', { cause }), undefined);
    Object.defineProperty(nested, 'stack', { enumerable: true });
    expect(stored(nested).match(/failed/g)).toHaveLength(8);
    expect(stored(nested)).not.toContain('describe.test');
  });

  it('has a plain message only if there is nothing else to it', () => {
    expect(plainMessage(describeValue(new Error('no')))).toBe('no');
    expect(plainMessage(describeValue(runInNewContext('new Error()')))).toBe('');
    const others = [new TypeError('no'), new Error('no', { cause: 1 }), new Error('$holdfast:failure:{}')];
    for (const other of [...others, Object.assign(new Error('no'), { code: 1 }), 'no', null])
      expect(plainMessage(describeValue(other))).toBeUndefined();
  });
});

describe('a value past a limit', () => {
  it('keeps what lies above the deepest level', () => {
    const deep = Array.from({ length: 100_000 }).reduce((inner) => [inner], 0);
    const kept = Array.from({ length: MAX_VALUE_DEPTH - 1 }).reduce((inner) => [inner], skipped('depth'));
    expect(describeValue(deep)).toEqual(kept);
  });

  it('has large bytes or text as their size and hash, and keeps what lies beside them', () => {
    const content = Buffer.alloc(MAX_VALUE_BYTES + 1, 'a');
    const summary = omitted(content.length, sha256(content));
    const described = describeValue({ name: 'a.bin', content, text: content.toString() });
    expect(described).toEqual({ name: 'a.bin', content: summary, text: summary });
    expect(describeValue(decodeValue(described))).toEqual(described);
  });

  it('is the size and hash of its stored form, from one byte past the limit', () => {
    const sized = (bytes) => ({ b: ['é'], a: 'a'.repeat(bytes - '{"a":"","b":["é"]}'.length - 1) });
    expect(Object.keys(describeValue(sized(MAX_VALUE_BYTES)))).toEqual(['b', 'a']);
    const large = sized(MAX_VALUE_BYTES + 1);
    expect(describeValue(large)).toEqual(omitted(MAX_VALUE_BYTES + 1, sha256(canonicalJson(large))));
  });

  it('stays small if it is densely shared or endless, and keeps what lies beside that', () => {
    const doubled = Array.from({ length: 60 }).reduce((inner) => [inner, inner], 0);
    const nodes = Array.from({ length: 30 }, () => new Receipt({}));
    for (const node of nodes) node.peers = [...nodes];
    const endless = () => ({ toJSON: () => [endless(), endless()] });
    for (const context of [doubled, nodes, endless()]) {
      const value = [context, { cents: 5 }];
      expect(stored(value).length).toBeLessThan(500_000);
      expect(replayed(value)[1]).toEqual({ cents: 5 });
      expect(stored(replayed(value))).toBe(stored(value));
    }
  });

  it('does not include rows that share one object', () => {
    const currency = { code: 'EUR' };
    const rows = Array.from({ length: 5000 }, (_, id) => ({ id, currency }));
    expect(stored(rows)).toBe(canonicalJson(encodeValue(rows)));
    expect(partsOf(new Receipt({ rows })).data).toEqual({ rows });
  });
});
