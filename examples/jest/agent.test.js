const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const path = require('node:path');
const { startRun } = require('holdfast/recorder');

const folder = mkdtempSync(path.join(tmpdir(), 'runs-'));
afterAll(() => rmSync(folder, { recursive: true }));

async function agent(run, lookUp) {
  const order = await run.tool('orders.get', lookUp)({ id: 7 });
  expect(order).toEqual({ cents: 4900 });
  return run.seal();
}

test('the agent does on replay what it did live', async () => {
  const out = path.join(folder, 'live');
  const live = await agent(await startRun({ out, log: false }), () => new Response('{"cents":4900}').json());

  const unused = jest.fn();
  const again = await agent(await startRun({ out: path.join(folder, 'again'), replay: out }), unused);
  expect(again.root).toBe(live.root);
  expect(unused).not.toHaveBeenCalled();
});
