// Run by Jest, where Node's own objects, errors and buffers are of another realm than the libraries and the test.
const { mkdtempSync, writeFileSync } = require('node:fs');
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

  test("the cause of one of Node's errors is found", async () => {
    const client = new LogClient({ trust: TEST_TRUST, url: TEST_CLOSED_URL, timeoutMs: 300 });
    await expect(client.checkpoint()).rejects.toThrow('the connection was refused');
  });
};
