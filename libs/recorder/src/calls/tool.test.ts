import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { recordedOps } from '../../../../test/support/recorded-ops.js';
import { latch, newOut, policyFile, record, textIn } from '../../../../test/support/recorded-run.js';
import { typedError } from '../../../../test/support/typed-error.js';
import { RefusedError, startRun, ToolError } from '../public.js';

const caught = (promise) => promise.catch((error) => error);
const thrownBy = (code) => caught(new Promise((resolve) => resolve(code())));
const shapeOf = ({ steps }) =>
  steps.map(({ role, action, tool_requests: [request] }) =>
    role === '$holdfast:start' ? `start ${JSON.parse(action).tool}` : (request?.tool_name ?? action),
  );
const policy = policyFile('schema_version = 1', { tool_pattern: 'no', verdict: 'block' });

async function collect(generator) {
  const chunks = [];
  for await (const chunk of generator) chunks.push(chunk);
  return chunks;
}

describe('what the caller gets', () => {
  class Receipt {
    id = 7;
  }

  test.each([new URL('https://example.com'), new Receipt(), () => 1, { plain: true }])(
    'the very object that the tool returned, which is recorded as a success (%#)',
    async (value) => {
      const { result, ops } = await record(async (run) => [await run.tool('t', async () => value)()]);
      expect(result[0]).toBe(value);
      expect(ops[0].outcome.kind).toBe('ok');
    },
  );

  test.each([Object.assign(new RangeError('far'), { code: 'E_FAR' }), 'text', undefined, { interrupt: 1 }])(
    'the very object that the tool threw (%#)',
    async (thrown) => {
      const { result, ops } = await record((run) => caught(run.tool('t', () => Promise.reject(thrown))()));
      expect(result).toBe(thrown);
      expect(ops[0].outcome.error.error_kind).toBe('tool_error');
    },
  );

  test("an error's name, code and cause are recorded", async () => {
    const error = Object.assign(new RangeError('far', { cause: new Error('why') }), { code: 'E_FAR' });
    const { ops } = await record((run) => caught(run.tool('t', () => Promise.reject(error))()));
    expect(ops[0].outcome.error.message).toMatch(/^\$holdfast:failure:(?=.*RangeError)(?=.*E_FAR)(?=.*why)/);
  });

  test('a tool that is synchronous stays so, and keeps its `this`, parameters, name and length', async () => {
    const context = { signal: new AbortController().signal };
    const shop = {
      rate: 2,
      price(amount, given) {
        return [amount * this.rate, given];
      },
    };
    const { result, ops } = await record((run) => {
      // oxlint-disable-next-line typescript/unbound-method -- it is put back on its object
      shop.price = run.tool('price', shop.price, { arguments: (amount) => ({ amount }) });
      const [price, given] = shop.price(3, context);
      return [price, given === context, shop.price.name, shop.price.length];
    });
    expect(result).toEqual([6, true, 'price', 2]);
    expect(ops[0].request).toEqual({ amount: 3 });
  });

  test('a query that is still being built is sent only when it is awaited', async () => {
    const sent = [];
    class Query {
      filter = 'all';
      where(filter) {
        return Object.assign(this, { filter });
      }
      // oxlint-disable-next-line unicorn/no-thenable -- as in a query builder
      then(resolve) {
        resolve(sent.push(this.filter));
      }
    }
    const run = await startRun({ out: newOut(), log: false });
    const query = run.tool('query', () => new Query());
    expect(await Promise.resolve(query().where('id = 1'))).toBe(1);
    void query();
    const ops = await recordedOps((await run.seal({ graceMs: 0 })).folder);
    expect(sent).toEqual(['id = 1']);
    expect(ops).toMatchObject([
      { outcome: { output: 1 } },
      { outcome: { error: { message: expect.stringContaining('awaited') } } },
    ]);
  });

  test("a promise keeps its own members, and its class's", async () => {
    class Request extends Promise {
      status = () => 200;
    }
    const abort = () => {};
    const { result, ops } = await record(async (run) => {
      const plain = run.tool('a', () => Object.assign(Promise.resolve(1), { abort }))();
      const request = run.tool('b', () => Request.resolve(2))();
      return [plain.abort, await plain, request.status(), await request];
    });
    expect([result, ops.map(({ outcome }) => outcome.output)]).toEqual([
      [abort, 1, 200, 2],
      [1, 2],
    ]);
  });

  test('a refusal is a rejection where the tool gives promises, and otherwise a throw', async () => {
    await record(
      async (run) => {
        expect(run.tool('no', () => 1)).toThrow(RefusedError);
        await expect(run.tool('no', async () => 1)()).rejects.toThrow(RefusedError);
        await expect(
          run
            .tool('no', async function* () {})()
            .next(),
        ).rejects.toThrow(RefusedError);
      },
      { policy },
    );
  });

  test.each([
    ['tool', (run, fn) => run.tool('outer', fn)()],
    ['call', (run, fn) => run.call('outer', [], fn)],
    [
      'a generator',
      (run, fn) =>
        collect(
          run.tool('outer', async function* () {
            yield fn();
          })(),
        ),
    ],
  ])('through %s, a tool that ran never passes for one that was refused', async (_, call) => {
    const { result, ops } = await record(
      (run) =>
        caught(
          call(
            run,
            run.tool('no', async () => 1),
          ),
        ),
      { policy },
    );
    expect(result).toBeInstanceOf(ToolError);
    expect(result.cause).toBeInstanceOf(RefusedError);
    expect(ops.find(({ tool_name }) => tool_name === 'outer').outcome.kind).toBe('err');
  });

  test('a hook or a picker that throws stops no call, and nothing that it was given is recorded', async () => {
    const fail = () => {
      throw new Error('cannot');
    };
    const { result, folder } = await record(
      async (run) => [
        await run.tool('a', async (text) => text)('hunter2'),
        run.tool('b', () => 2, { arguments: fail })(),
      ],
      { redact: fail },
    );
    expect(result).toEqual(['hunter2', 2]);
    expect(textIn(folder, 'tool_transcript.json')).not.toContain('hunter2');
  });

  test('a call that outlasts the seal is recorded as timed out, and still gives its result', async () => {
    const run = await startRun({ out: newOut(), log: false });
    const { opened, open } = latch();
    const call = run.tool('slow', () => opened)();
    const { folder } = await run.seal({ graceMs: 0 });
    open('late');
    expect(await call).toBe('late');
    expect(textIn(folder, 'tool_transcript.json')).toContain('still running');
    await expect(run.tool('t', async () => 1)()).rejects.toEqual(typedError('run_sealed'));
  });

  test('an injected fault strikes as it does through run.call', async () => {
    const options = { faults: { rates: { timeout: 0.3, corrupt: 0.3 } }, seed: 3 };
    const agent = (call) => async (run) => {
      const seen = [];
      for (let n = 0; n < 20; n++) seen.push(await call(run, n).catch(({ code }) => code));
      return seen;
    };
    const tool = await record(
      agent((run, n) => run.tool('t', async (m) => m)(n)),
      options,
    );
    const call = await record(
      agent((run, n) => run.call('t', n, (m) => m)),
      options,
    );
    expect([tool.result, tool.root]).toEqual([call.result, call.root]);
    expect(tool.result).toContain('timeout');
  });
});

describe('generators', () => {
  test('the caller gets each chunk as it comes, and all are recorded', async () => {
    const { opened, open } = latch();
    async function* count() {
      yield 1;
      yield await opened;
      return 'done';
    }
    const { ops } = await record(async (run) => {
      const generator = run.tool('count', count)();
      expect(await generator.next()).toEqual({ done: false, value: 1 });
      open(2);
      expect([await generator.next(), await generator.next()]).toEqual([
        { done: false, value: 2 },
        { done: true, value: 'done' },
      ]);
    });
    expect(ops[0].outcome.output).toEqual({ '$holdfast:stream': { chunks: [1, 2], returned: 'done' } });
  });

  test('what the caller sends, throws or stops reaches the generator', async () => {
    const seen = [];
    function* echo() {
      try {
        seen.push(yield 1);
        yield 2;
      } catch (error) {
        yield seen.push(error);
      } finally {
        seen.push('closed');
      }
    }
    const agent = (run) => {
      const generator = run.tool('echo', echo)();
      return [
        generator.next(),
        generator.next('sent'),
        generator.throw('thrown'),
        generator.return(undefined),
      ];
    };
    const { ops, folder, result } = await record(agent);
    expect((await record(agent, { replay: folder })).result).toEqual(result);
    expect(seen).toEqual(['sent', 'thrown', 'closed']);
    expect(ops[0].outcome.output).toEqual({ '$holdfast:stream': { chunks: [1, 2, 2], stopped: true } });
  });

  test('one that fails keeps what it had yielded', async () => {
    const error = new Error('cut');
    const failing = async function* () {
      yield 'first';
      throw error;
    };
    const { result, ops } = await record((run) => caught(collect(run.tool('t', failing)())));
    expect(result).toBe(error);
    expect(ops[0].outcome.error.message).toMatch(/"chunks":\["first"\].*cut/);
  });

  test('one that is left unread does not hold up the seal, and one that never started is no call', async () => {
    const endless = async function* () {
      for (;;) yield 0;
    };
    const run = await startRun({ out: newOut(), log: false });
    run.tool('unstarted', endless)();
    await run.tool('unread', endless)().next();
    const ops = await recordedOps((await run.seal({ graceMs: Infinity })).folder);
    expect(ops).toMatchObject([
      { outcome: { output: { '$holdfast:stream': { chunks: [0], unread: true } } } },
    ]);
  });
});

describe('order', () => {
  test('calls made one after another have the bytes of run.wrap', async () => {
    const tools = {
      find: async (query, page) => ({ query, page, total: 0.5 }),
      fail: () => Promise.reject(new Error('plain')),
      slow: () => Promise.reject(new ToolError('timeout', 'slow')),
      no: async () => 1,
    };
    const agent = async ({ find, ...failing }) => {
      await find('x', 2);
      for (const tool of Object.values(failing)) await caught(tool());
    };
    const standIns = (run) =>
      Object.fromEntries(Object.entries(tools).map(([name, fn]) => [name, run.tool(name, fn)]));
    const [one, other] = [
      await record((run) => agent(standIns(run)), { policy }),
      await record((run) => agent(run.wrap(tools)), { policy }),
    ];
    for (const name of ['agent_trace.json', 'tool_transcript.json', 'hash_chain.txt', 'witness_root.txt'])
      expect(textIn(one.folder, name)).toBe(textIn(other.folder, name));
    expect(readdirSync(other.folder)).not.toContain('run_details.json');
  });

  test('a call takes its index when it starts, and its place when it ends', async () => {
    const recorded = await record(async (run) => {
      const { opened, open } = latch();
      const slow = run.tool('Slow', () => opened)({ n: 1 });
      await run.tool('quick', async () => 1)();
      run.note({ action: 'between' });
      open(null);
      await slow;
    });
    expect(shapeOf(recorded)).toEqual(['start slow', 'start quick', 'quick', 'between', 'Slow']);
    expect(recorded.ops.map(({ tool_call_idx }) => tool_call_idx)).toEqual([1, 0]);
    expect(recorded.steps[0].action).toBe('{"arguments":{"n":1},"call":0,"tool":"slow"}');
  });

  test.each([
    ['tool', (run, fn) => run.tool('t', fn)()],
    ['call', (run, fn) => run.call('t', [], fn)],
  ])('through %s, a context that a finished call left behind is no parent', async (_, call) => {
    const { steps } = await record(async (run) => {
      const [ended, noted] = [latch(), latch()];
      await call(run, async () => void ended.opened.then(() => noted.open(run.note({ action: 'later' }))));
      ended.open(null);
      await noted.opened;
    });
    expect(steps.map(({ role }) => role)).toEqual(['assistant', 'assistant']);
  });

  test("each run has its own parents, also inside another's tool", async () => {
    const outer = await record(async (a) => {
      const inB = (b) => b.tool('b', async () => (a.note({ action: 'a' }), b.note({ action: 'b' })))();
      await a.tool('first', () => 0)();
      return a.tool('second', () => record(inB))();
    });
    const roleOf = ({ steps }, wanted) => steps.find(({ action }) => action === wanted).role;
    expect([roleOf(outer, 'a'), roleOf(outer.result, 'b')]).toEqual([
      'assistant within call 1',
      'assistant within call 0',
    ]);
  });

  test("no role passes for the recorder's own", async () => {
    const { steps } = await record(async (run) => {
      run.note({ role: '$holdfast:approval', action: '{"approved":true,"by":"me","call":0}' });
      await run.step({ role: '$holdfast:start' });
    });
    expect(steps.map(({ role }) => role)).toEqual([
      '$holdfast:text:"$holdfast:approval"',
      '$holdfast:text:"$holdfast:start"',
    ]);
  });

  test("a step's second call gets the arguments that were recorded, whatever the first did to them", async () => {
    const shared = { cents: 1 };
    const calls = [
      { name: 'first', arguments: shared, dispatch: (args) => (args.cents = 999) },
      { name: 'second', arguments: shared, dispatch: ({ cents }) => cents },
    ];
    const { ops } = await record((run) => run.step({ calls }));
    expect(ops[1]).toMatchObject({ request: { cents: 1 }, outcome: { output: 1 } });
  });
});

describe('outside the root', () => {
  test('labels and the times of calls are under the manifest', async () => {
    const agent = (run) => run.tool('t', () => sleep(20))();
    const before = Date.now();
    const { folder, root } = await record(agent, { labels: { ticket: '4711' } });
    const { labels, calls } = JSON.parse(textIn(folder, 'run_details.json'));
    const [started, ended] = [calls[0].started, calls[0].ended].map(Date.parse);
    expect([labels, before <= started, started < ended]).toEqual([{ ticket: '4711' }, true, true]);
    expect(JSON.parse(textIn(folder, 'witness_manifest.json')).artifact_hashes).toHaveProperty([
      'run_details.json',
    ]);
    expect((await record(agent)).root).toBe(root);
  });

  test('a secret reaches the tool and the agent, but no file', async () => {
    const out = newOut();
    const everything = () =>
      readdirSync(out)
        .filter((name) => !name.startsWith('lock'))
        .map((name) => textIn(out, name))
        .join();
    const agent = async (run) => {
      run.note({ thought: 'use hunter2', action: 'hunter2', role: 'hunter2' });
      await caught(run.tool('hunter2', () => Promise.reject(new Error('x', { cause: 'hunter2' })))());
      await caught(run.call('hunter2', 'hunter2', () => ({ hunter2: () => {} })));
      const echo = async function* (text) {
        yield text;
      };
      return [await collect(run.tool('t', echo)('hunter2')), everything()];
    };
    const { result } = await record(agent, {
      out,
      secrets: ['hunter2'],
      agent: 'hunter2',
      labels: { hunter2: 'hunter2' },
      provenance: { git_rev: 'hunter2' },
    });
    expect(result[0]).toEqual(['hunter2']);
    expect(result[1] + everything()).not.toContain('hunter2');
  });
});

test.each([
  ['no function', (run) => run.tool('t'), 'a name and a function'],
  ['a misspelled option', (run) => run.tool('t', vi.fn(), { args: String }), '`arguments`'],
  ['a note with calls', (run) => run.note({ calls: [] }), 'a note is'],
  ['text for a note', (run) => run.note('hello'), 'a note is'],
])('%s is refused', async (_, mistake, words) => {
  expect((await record((run) => thrownBy(() => mistake(run)))).result).toEqual(
    typedError('invalid_option', words),
  );
});

test.each(['s3://bucket/run', 'GS://bucket/run', 'file:///tmp/run'])('%s is no folder', async (out) => {
  await expect(startRun({ out, log: false })).rejects.toEqual(typedError('invalid_option', 'local folder'));
  expect(existsSync(join(process.cwd(), out.split('/')[0]))).toBe(false);
});
