// The run, as the verifier shows it.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { erasureBundle, hiddenBundle } from '../support/hidden-scene.js';
import { recordApprovalRun } from '../support/approval-run.js';
import { buildBundle } from '../support/make-bundle.js';
import { drop, expectAccessible, expectSaved, expectText, panel, useBrowser } from './browser.ts';
import { demand, expectVerdict, offlineScene, textbox } from './verifier.ts';

const open = useBrowser();

it('decodes values, gives all of a long one, reads Hebrew from the right, and searches', async () => {
  const { page, seal } = await offlineScene(open);
  const [long, huge] = [`${'lorem ipsum '.repeat(1000)}THE END`, `${'x'.repeat(300_000)}!`];
  const calls = [
    { tool: 'model.ask', args: { temperature: { '$holdfast:number': '0.7' } }, output: long },
    { tool: 'files.read', args: { name: 'José' }, output: huge },
    { tool: 'files.write', args: { text: 'שלום עולם!' }, error: 'disk full' },
    { tool: 'mcp.call', output: { isError: true } },
  ];
  await drop(page, ...seal('run', buildBundle({ steps: [{ thought: 'Begin.', calls }] })));
  const steps = panel(page, 'Steps and calls');
  const items = steps.getByRole('listitem');
  await expectText(steps, /Arguments \{temperature: 0\.7\}.*it goes on/);
  expect(await steps.innerText()).not.toMatch(/\$holdfast|THE END/);
  await items.nth(1).getByRole('button', { name: 'Show more' }).click();
  await expectText(items.nth(1), /ipsum THE END Show less/);
  await items.nth(2).getByRole('button', { name: 'Save all of it' }).click();
  await expectSaved(page, `${huge}\n`);

  const [first, last, mark] = await items.nth(3).evaluate((item) =>
    ['ש', 'ע', '!'].map((letter) => {
      const texts = document.createTreeWalker(item, NodeFilter.SHOW_TEXT);
      while (!texts.nextNode().data.includes(letter));
      const [range, at] = [new Range(), texts.currentNode.data.indexOf(letter)];
      range.setStart(texts.currentNode, at);
      range.setEnd(texts.currentNode, at + 1);
      return range.getBoundingClientRect().x;
    }),
  );
  expect([mark < last, last < first]).toEqual([true, true]);
  await expectAccessible(page);

  await expectText(items.nth(4), 'error: its output says so');

  const found = steps.locator('li > .item-head .item-name');
  await textbox(page, 'Find text').fill('JOSE\u0301');
  await expectText(found, /^Call 1$/);
  await textbox(page, 'Find text').fill(' ');
  await textbox(page, 'Tool').fill('files.*');
  await expectText(found, /^Call 1 Call 2$/);
  await page.getByRole('button', { name: 'Failed 2' }).click();
  await expectText(items, /^Call 2 files.write error .*disk full"$/);
  await textbox(page, 'Tool').fill('files');
  await expectText(steps, 'Found 0 of 5. A tool is matched by its whole name');
});

it('shows withheld and erased values in amber, and says that a search could not see them', async () => {
  const { page, top, seal } = await offlineScene(open);
  const run = hiddenBundle();
  seal('runs/run', run.without(0, 1, 2));
  seal('runs/run.erasure-1', erasureBundle(run, [0, 1], 'request 17'));
  await drop(page, join(top, 'runs'));
  await expectVerdict(page, /^Anchored, but values are withheld/);
  expect(await panel(page, 'Verdict').getAttribute('class')).toBe('headline warn');
  await expectText(panel(page, 'The run'), /1 shown, 1 withheld, 2 erased.*for the reason “request 17”/);
  const steps = panel(page, 'Steps and calls');
  await expectText(steps, /Output erased 2026\S+ \S+ UTC: request 17 .*Arguments withheld Output "Bo"/);
  await expectText(steps.locator('.tag.warn'), /^erased erased withheld$/);
  await expectAccessible(page);

  await textbox(page, 'Find text').fill('Ada');
  await expectText(steps, /Found 0 of .*could not look at the withheld or erased values of 2 other/);

  await textbox(page, 'Recorder').fill('ci');
  await page.keyboard.press('Tab');
  await expectVerdict(page, /^Anchored, but values are withheld/);
  await steps.waitFor();
  expect(await textbox(page, 'Run').and(page.locator(':focus')).count()).toBe(1);
});

it('searches all the runs by text, tool and label, and says which it could not search in full', async () => {
  const { page, top, seal } = await offlineScene(open);
  const paying = (name) => buildBundle({ steps: [{ calls: [{ tool: 'bank.pay', args: { name } }] }] });
  seal('runs/jose', paying('José'));
  seal('runs/eve', paying('Eve'));
  seal('runs/withheld', hiddenBundle().without(0));
  rmSync(join(seal('runs/broken', paying('Joe'))[0], 'agent_trace.json'));
  cpSync((await recordApprovalRun({})).folder, join(top, 'runs/labelled'), { recursive: true });
  await drop(page, join(top, 'runs'));
  const list = panel(page, 'Bundles');
  const expectFound = async (status, names) => {
    await expectText(list.getByRole('status'), status);
    await expectText(list.locator('li button'), names);
  };

  await demand(page, 'With label', 'Team = support');
  await expectFound('Found in 1 of 5 bundles, but 1 could', /^runs\/labelled runs\/broken$/);
  await textbox(page, 'With label').fill('');
  await expectText(list.locator('li button'), /^(?:\S+ ){4}\S+$/);
  await demand(page, 'With tool', 'bank.*');
  await expectFound('Found in 2 of 5', /^runs\/eve runs\/jose runs\/broken$/);
  await textbox(page, 'With tool').fill('');
  await demand(page, 'With text', 'JOSÉ');
  await expectFound('1 of 5 bundles, but 2 could not', /^runs\/jose runs\/broken runs\/withheld$/);

  await page.getByRole('button', { name: 'runs/jose' }).click();
  await expectText(panel(page, 'Steps and calls').getByRole('listitem'), /^Call 0 bank.pay .*José/);
  expect(await textbox(page, 'Find text').inputValue()).toBe('JOSÉ');
});

it('shows a recorded run with its labels, times, overlaps and approvals', async () => {
  const { page, top } = await offlineScene(open);
  await drop(page, (await recordApprovalRun({ hide: true, out: join(top, 'run') })).folder);
  await expectText(panel(page, 'The run'), 'Labels team = support');
  const steps = panel(page, 'Steps and calls');
  await expectText(
    steps,
    /Call 0 orders.get ok 20\d\d-\d\d-\d\d \S+ UTC, [\d.,]+ m?s .*It ended after call 1 had begun/,
  );
  await page.getByRole('button', { name: 'Approvals 2' }).click();
  await expectText(
    steps,
    /Found 2 of .*Approved by "on-call".*blocked denied .*Denied by "on-call".*Refund my orders/,
  );
});
