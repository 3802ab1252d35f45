import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { describe, expect, test, vi } from 'vitest';

import { latch, newOut, record, textIn } from '../../../test/support/recorded-run.js';
import { temporaryFolder } from '../../../test/support/temporary-folder.js';
import { typedError } from '../../../test/support/typed-error.js';
import { RefusedError, startRun, ToolError } from './public.js';

const caught = (promise) => promise.catch((error) => error);

describe('calls', () => {
  test('wrapped tools keep their arguments and their object, and each call is a step', async () => {
    class Shop {
      rate = 0.5;
      price(amount, extra) {
        return amount * this.rate + extra;
      }
    }
    const { result, steps } = await record((run) => run.wrap(new Shop()).price(3, 1));
    expect(result).toBe(2.5);
    expect(steps).toMatchObject([{ step: 0, tool_requests: [{ tool_name: 'price', arguments: [3, 1] }] }]);
  });

  test('parallel calls are recorded in the order of the calls, whichever ends first', async () => {
    const agent = (delays) => (run) =>
      Promise.all(delays.map((ms, i) => run.call('wait', i, () => sleep(ms, `result ${i}`))));
    const [one, other] = [await record(agent([30, 15, 0])), await record(agent([0, 15, 30]))];
    expect(one.ops.map(({ outcome }) => outcome.output)).toEqual(['result 0', 'result 1', 'result 2']);
    expect(other.root).toBe(one.root);
  });

  test("a step's calls run at once, and one that throws spoils no other", async () => {
    const { opened, open } = latch();
    const calls = [
      { name: 'first', arguments: {}, dispatch: () => opened },
      { name: 'second', arguments: {}, dispatch: () => Promise.reject(new Error('no')) },
      { name: 'third', arguments: {}, dispatch: () => open('opened') },
    ];
    const { result } = await record((run) => run.step({ thought: 'all three', calls }));
    expect(result).toMatchObject([
      { value: 'opened' },
      { reason: { message: 'no' } },
      { status: 'fulfilled' },
    ]);
  });

  test.each([
    [new RangeError('too far'), 'tool_error', 'too far'],
    ['just text', 'tool_error', 'just text'],
    [undefined, 'tool_error', 'undefined'],
    [new ToolError('timeout', 'slow'), 'timeout', 'slow'],
  ])('a tool that throws %s is recorded as failed', async (thrown, code, message) => {
    const fail = () => {
      throw thrown;
    };
    const { result, ops } = await record((run) => caught(run.call('t', {}, fail)));
    expect(result).toBeInstanceOf(ToolError);
    expect(result).toMatchObject({ code, message, cause: thrown });
    expect(ops[0].outcome.error).toEqual({ error_kind: code, message });
  });

  test('what is changed after the call is recorded as it was', async () => {
    const { ops } = await record(async (run) => {
      const [slow, shared] = [latch(), { n: 1 }];
      const earlier = run.call('slow', {}, () => slow.opened);
      await run.call('t', { list: [1] }, (args) => (args.list.push(2), shared));
      shared.n = 2;
      slow.open(null);
      await earlier;
    });
    expect(ops[1]).toMatchObject({ request: { list: [1] }, outcome: { output: { n: 1 } } });
  });

  test('arguments that cannot be recorded keep the tool from running, and the run goes on', async () => {
    const tool = vi.fn(() => 1);
    const { result, calls } = await record(async (run) => {
      const error = await caught(run.call('t', { callback() {} }, tool));
      await run.call('t', {}, tool);
      return error;
    });
    expect(result).toEqual(typedError('unrecordable_value', 'callback'));
    expect([calls, tool.mock.calls.length]).toEqual([1, 1]);
  });

  test('a tool is given the arguments of its call', async () => {
    const calls = [{ name: 'double', arguments: { n: 2 }, dispatch: ({ n }) => 2 * n }];
    expect((await record((run) => run.step({ calls }))).result).toMatchObject([{ value: 4 }]);
  });

  test.each([
    ['a name and a function to wrap', (run, tool) => run.wrap('t', tool), 'object of functions'],
    ['one function to wrap', (run, tool) => run.wrap(tool), 'object of functions'],
    ['a Map to wrap', (run, tool) => run.wrap(new Map([['t', tool]])), 'object of functions'],
    ['a call with no tool', (run) => run.call('t', {}), 'dispatch'],
    ['no step', (run) => run.step(), 'a step is an object'],
    ['a misspelled member of a step', (run) => run.step({ thougth: 'lost' }), 'thougth'],
    [
      'misspelled arguments',
      (run, dispatch) => run.step({ calls: [{ name: 't', args: 1, dispatch }] }),
      '`arguments`',
    ],
    ['a null call', (run) => run.step({ calls: [null] }), 'a call needs'],
    ['a grace that would never end', (run) => run.seal({ graceMs: NaN }), 'graceMs'],
  ])('%s is refused, and nothing runs or is recorded', async (_, mistake, words) => {
    const tool = vi.fn();
    const { result, steps } = await record((run) => caught(Promise.resolve().then(() => mistake(run, tool))));
    expect(result).toEqual(typedError('invalid_option', words));
    expect([steps, tool.mock.calls]).toEqual([[], []]);
  });

  test('a refused tool is never called, however its name is spelled', async () => {
    const policy = join(temporaryFolder(), 'policy.toml');
    writeFileSync(
      policy,
      'schema_version = 1\n[[rules]]\nid = "r"\ntool_pattern = "fs.*"\nverdict = "block"\nreason = "no"',
    );
    const tool = vi.fn(() => 1);
    const agent = (run) =>
      Promise.all(['FS.Delete', 'fs.\uD800'].map((name) => caught(run.call(name, {}, tool))));
    const { result } = await record(agent, { policy: pathToFileURL(policy) });
    expect(result).toEqual([
      expect.any(RefusedError),
      expect.objectContaining({ code: 'blocked', ruleId: 'r' }),
    ]);
    expect(tool).not.toHaveBeenCalled();
  });
});

describe('redaction', () => {
  const hide = (value) => JSON.parse(JSON.stringify(value).replaceAll('hunter2', '…'));

  test('a secret reaches the tool and the agent, but no file', async () => {
    const out = newOut();
    const agent = async (run) => {
      const calls = [
        { name: 'fail', arguments: 1, dispatch: () => Promise.reject(new Error('bad hunter2')) },
      ];
      await run.step({ thought: 'use hunter2', action: 'send hunter2', calls });
      const echoed = await run.call('echo', { password: 'hunter2' }, (args) => args);
      return { echoed, journal: textIn(out, 'journal.jsonl') };
    };
    const { result } = await record(agent, { out, redact: hide });
    expect(result.echoed).toEqual({ password: 'hunter2' });
    expect(result.journal.match(/…/g)).toHaveLength(6);
    expect([result.journal, ...readdirSync(out).map((name) => textIn(out, name))].join()).not.toContain(
      'hunter2',
    );
  });

  test('a hook that throws records nothing of the value, or of its own message', async () => {
    const redact = (value) => {
      if (value === 'hunter2') throw new Error('cannot hide hunter2');
      return value;
    };
    const agent = async (run) => [
      await caught(run.call('t', 'hunter2', () => 1)),
      await caught(run.call('t', 1, () => 'hunter2')),
    ];
    const { result, folder } = await record(agent, { redact });
    expect(result).toEqual([
      typedError('redaction_failed'),
      typedError('tool_error', 'the redaction hook threw'),
    ]);
    expect(textIn(folder, 'tool_transcript.json')).not.toContain('hunter2');
  });

  test.each([async (value) => value, () => Promise.reject(new Error('late'))])(
    'an async hook is an error, and not a record of nothing',
    async (redact) => {
      const { result } = await record((run) => caught(run.call('t', 1, () => 1)), {
        redact,
      });
      expect(result).toEqual(typedError('redaction_failed', 'must not be async'));
    },
  );
});

describe('sealing', () => {
  test('it waits for calls in flight, times out those that never end, and takes no more', async () => {
    const run = await startRun({ out: newOut(), log: false });
    const slow = run.call('slow', {}, () => sleep(5, 'done'));
    const stuck = caught(run.call('stuck', {}, () => latch().opened));
    const sealed = await run.seal({ graceMs: 100 });
    expect([await slow, await stuck]).toEqual(['done', typedError('timeout', 'still running')]);
    await expect(run.call('late', {}, () => 1)).rejects.toEqual(typedError('run_sealed'));
    expect(await run.seal()).toBe(sealed);
  });

  test('an empty run is a bundle', async () => {
    expect(await record(() => {})).toMatchObject({ calls: 0, anchoring: { status: 'off' } });
  });
});

describe('starting', () => {
  test.each([
    ['a file', (out) => writeFileSync(out, 'mine')],
    ['a folder with a file', (out) => (mkdirSync(out), writeFileSync(join(out, 'notes'), 'mine'))],
    ['a receipt', (out) => writeFileSync(`${out}.tlog-proof`, 'mine')],
    ['a bundle', (out) => record(() => {}, { out })],
  ])('%s is never overwritten', async (_, occupy) => {
    const out = newOut();
    await Promise.resolve(occupy(out));
    await expect(startRun({ out, log: false })).rejects.toEqual(typedError('output_exists'));
  });

  test('of two runs that start in one folder at once, one is refused', async () => {
    const out = newOut();
    const starts = await Promise.allSettled([0, 1].map(() => startRun({ out, log: false })));
    expect(starts.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    await starts.find(({ value }) => value).value.seal();
  });

  test.each([
    [{ polcy: 'policy.toml' }, 'invalid_option'],
    [{ policy: 'no-such.toml' }, 'unreadable_policy'],
    [{ marks: 'wait' }, 'invalid_option'],
    [{ seed: 0.5 }, 'invalid_option'],
    [{ seed: -1 }, 'invalid_option'],
    [{ agent: 7 }, 'invalid_option'],
    [{ name: 'no spaces' }, 'invalid_request'],
    [{ replay: 'no-such-bundle' }, 'invalid_option'],
    [{ log: null }, 'invalid_option'],
    [{ log: 'http://127.0.0.1:1' }, 'invalid_option'],
    [{ log: { url: 'http://127.0.0.1:1', token: 't' } }, 'invalid_option'],
    [{ log: { trust: 'trust.txt', token: 't' } }, 'invalid_option'],
    [{ faults: { profile: 'wild' } }, 'invalid_faults'],
  ])('%o is refused, and leaves no folder', async (options, code) => {
    const out = newOut();
    await expect(startRun({ out, log: false, ...options })).rejects.toEqual(typedError(code));
    expect(existsSync(out)).toBe(false);
  });
});
