// Run by Jest, where Node's own objects, errors and buffers are of another realm than the libraries and the test.
const { mkdtempSync, readFileSync, writeFileSync } = require('node:fs');
const { readFile } = require('node:fs/promises');
const path = require('node:path');
const { pathToFileURL } = require('node:url');

const { TEST_FOLDER, TEST_TRUST, TEST_TOKEN, TEST_CLOSED_URL } = process.env;
const newPath = (name) => path.join(mkdtempSync(path.join(TEST_FOLDER, 'run-')), name);
const fromNode = (value) => new Response(JSON.stringify(value)).json();

const POLICY = `schema_version = 2
default = "allow"
[[rules]]
id = "large"
tool_pattern = "refund"
when = "args.lines.exists(line, line.cents > 100)"
verdict = "block"
reason = "too large"
`;

module.exports = ({ startRun, RefusedError }, { inspectBundle }, { folderFiles }, { LogClient }) => {
  test('a run under a policy is marked, sealed in the log, verified and replayed', async () => {
    const policy = pathToFileURL(newPath('policy.toml'));
    writeFileSync(policy, POLICY);
    const agent = async (options) => {
      const run = await startRun({ out: newPath('bundle'), policy, ...options });
      const tools = run.wrap(
        Object.assign(await fromNode({}), { refund: fromNode, read: (text) => Buffer.from(text) }),
      );
      expect(Object.keys(tools)).toEqual(['refund', 'read']);
      const small = await fromNode({ lines: [{ cents: 0.5 }] });
      expect(await tools.refund(small)).toEqual(small);
      await expect(tools.refund(await fromNode({ lines: [{ cents: 101 }] }))).rejects.toThrow(RefusedError);
      expect(await tools.read('a')).toEqual(Buffer.from('a'));
      return run.seal();
    };
    const live = await agent({ log: { trust: TEST_TRUST, token: TEST_TOKEN }, marks: 'require' });
    expect(live.anchoring).toMatchObject({ status: 'anchored' });
    expect(await inspectBundle(folderFiles(live.folder))).toMatchObject({ intact: true, root: live.root });
    expect((await agent({ replay: live.folder })).root).toBe(live.root);
  });

  test("Node's own values and errors are recorded, and replayed as the test's", async () => {
    const missing = newPath('missing');
    const agent = async (options) => {
      const run = await startRun({ out: newPath('bundle'), log: false, secrets: ['hunter2'], ...options });
      const values = [
        new URL('https://example.com'),
        structuredClone(new Map([[1, /a/]])),
        await fromNode({ b: 1, a: 2 }),
      ];
      const given = await run.tool('values', async () => values)(Buffer.from('hunter2'));
      expect(given.map(String)).toEqual(values.map(String));
      expect(given[1].get(1).source).toBe('a');
      expect(JSON.stringify(given[2])).toBe('{"b":1,"a":2}');
      await expect(run.tool('read', readFile)(missing)).rejects.toMatchObject({
        code: 'ENOENT',
        path: missing,
      });
      const count = run.tool('count', async function* () {
        yield* [1, 2];
      });
      const chunks = [];
      for await (const chunk of count()) chunks.push(chunk);
      expect(chunks).toEqual([1, 2]);
      return run.seal();
    };
    const live = await agent();
    expect(readFileSync(path.join(live.folder, 'agent_trace.json'), 'utf8')).toContain(btoa('__secret__'));
    expect((await agent({ replay: live.folder })).root).toBe(live.root);
  });

  test("the cause of one of Node's errors is found", async () => {
    const client = new LogClient({ trust: TEST_TRUST, url: TEST_CLOSED_URL, timeoutMs: 300 });
    await expect(client.checkpoint()).rejects.toThrow('the connection was refused');
  });
};
