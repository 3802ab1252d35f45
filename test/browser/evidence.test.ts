// What is given to the verifier, and in which order.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { buildBundle } from '../support/make-bundle.js';
import { edited } from '../support/verify-scene.js';
import { choose, drop, expectAccessible, expectText, panel, PHONE, useBrowser } from './browser.ts';
import {
  chooseFiles,
  demand,
  expectVerdict,
  offlineScene,
  textbox,
  watchProgress,
  zipOf,
} from './verifier.ts';

const open = useBrowser();

function altered(bundle) {
  return {
    ...bundle,
    files: edited(bundle.files, 'agent_trace.json', (text) => text.replace('next', 'last')),
  };
}

it('gives a verdict only on what was given last', async () => {
  const { page, top, seal } = await offlineScene(open);
  const good = seal('a/run', buildBundle({ seed: 1 }));
  const [other, othersReceipt] = seal('b/run', buildBundle({ seed: 2 }));
  const [bad, badReceipt] = seal('c/bad', altered(buildBundle({ seed: 3 })));
  const green = async () => {
    await drop(page, ...good);
    await expectVerdict(page, /^Intact and anchored.*entry 0/);
  };

  await green();
  await drop(page, await zipOf(bad), badReceipt);
  await expectVerdict(page, /^Verification failed.*bad\.zip\/bad$/);

  // It has the last one's name, and must not get its receipt.
  await green();
  await choose(page, 'folder', other);
  await expectVerdict(page, /^Could not tell.*Ask the sender for the receipt/);
  const write = (name, bytes) => (writeFileSync(join(top, name), bytes), join(top, name));
  await chooseFiles(page, write('attachment.txt', readFileSync(othersReceipt)));
  await expectVerdict(page, /^Intact and anchored.*entry 1/);
  await drop(page, other, badReceipt);
  await expectText(panel(page, 'Passed over'), 'bad.tlog-proof is a receipt that was not used');
  await expectVerdict(page, /^Could not tell/);

  await drop(page, ...good, `${bad}.zip`, badReceipt);
  await expectText(panel(page, 'Overview'), '1 of 2 bundles failed');

  for (const [paths, message] of [
    [[write('cut.zip', readFileSync(`${bad}.zip`).subarray(0, 900))], /cut\.zip/],
    [[write('runs.tar.gz', 'x')], /only a zip can be read/],
    [[join(top, 'trust.txt')], /no bundle here/],
  ]) {
    await green();
    await drop(page, ...paths);
    await expectText(page.locator('[role=alert], .headline'), message);
    expect(await page.locator('main :is(.good, .items)').count()).toBe(0);
  }
});

it('is not green when something that may hold evidence was passed over, and names all that was', async () => {
  const { page, top, seal } = await offlineScene(open);
  const good = seal('runs/good', buildBundle());
  const write = (name) => (writeFileSync(join(top, name), 'x'), join(top, name));
  const expectOutcome = async (passedOver, title, tone) => {
    await expectText(panel(page, 'Passed over'), passedOver);
    await expectText(page.locator(`.headline.${tone} h2`), title);
  };
  const PARTLY = /^Intact and anchored, but not all was read$/;

  await drop(page, ...good, write('more.tar.gz'));
  await expectOutcome('more.tar.gz holds no bundle', PARTLY, 'warn');
  mkdirSync(join(top, 'notes'));
  write('notes/a.txt');
  await drop(page, ...good, join(top, 'notes'));
  await expectOutcome('notes holds no bundle', PARTLY, 'warn');
  write('runs/old.zip');
  await drop(page, join(top, 'runs'));
  await expectOutcome('runs/old.zip is a zip among bundles', PARTLY, 'warn');

  await drop(page, ...good, write('README.txt'));
  await expectOutcome(/^Passed over: README.txt was not used.$/, /^Intact and anchored$/, 'good');
  await drop(page, write('other.tlog-proof-marks'));
  await expectOutcome('other.tlog-proof-marks was not used', /^Intact and anchored$/, 'good');
});

it('shows no verdict while a drop is read, and lets a later drop overtake it', async () => {
  const { page, seal } = await offlineScene(open);
  await drop(page, ...seal('good', buildBundle()));
  await expectVerdict(page, /^Intact and anchored/);
  await page.evaluate(() => {
    const entry = {
      name: 'slow',
      createReader: () => ({ readEntries: (done) => (window.finish = () => done([])) }),
    };
    const items = [{ webkitGetAsEntry: () => entry, getAsFile: () => null }];
    dispatchEvent(Object.assign(new Event('drop'), { dataTransfer: { types: ['Files'], items } }));
  });
  await expectText(page.getByRole('status'), 'Reading');
  expect(await panel(page, 'Verdict').count()).toBe(0);

  await drop(page, ...seal('bad', altered(buildBundle({ seed: 2 }))));
  await expectVerdict(page, /^Verification failed/);
  await page.evaluate('finish(); new Promise((done) => requestAnimationFrame(() => setTimeout(done)))');
  expect(await page.getByRole('button', { name: /^Remove/ }).count()).toBe(2);
  await expectVerdict(page, /^Verification failed/);

  // As from a mail: files with no place on the disk, here of one name.
  await page.evaluate(() => {
    const item = { webkitGetAsEntry: () => null, getAsFile: () => new File([], 'run.zip') };
    dispatchEvent(
      Object.assign(new Event('drop'), { dataTransfer: { types: ['Files'], items: [item, item] } }),
    );
  });
  await expectText(page.getByRole('alert'), 'Two of these are named run.zip');
});

it('gives one overview of many bundles, the bad ones first, and opens each', async () => {
  const { page, top, seal } = await offlineScene(open, PHONE);
  for (let i = 1; i <= 60; i++) {
    const bundle = buildBundle({ seed: i });
    const [, receipt] = seal(`runs/r${i}`, i === 9 || i === 40 ? altered(bundle) : bundle);
    if (i === 5) rmSync(receipt);
  }
  writeFileSync(join(top, 'runs/old.zip'), '');
  await watchProgress(page);
  await choose(page, 'folder', join(top, 'runs'));
  await expectText(
    panel(page, 'Overview'),
    '2 of 60 bundles failed 2 failed, 1 undecided, 57 intact and anchored',
  );
  expect(await page.evaluate('progress')).toContainEqual(expect.stringMatching(/^Bundle \d+ of 60: runs/));
  await expectText(panel(page, 'Passed over'), 'runs/old.zip is a zip among bundles');
  const names = panel(page, 'Bundles').locator('li button');
  await expectText(names, /^runs\/r9 runs\/r40 runs\/r5 runs\/r1 runs\/r2 /);
  expect(await names.count()).toBe(25);
  await expectAccessible(page);

  await textbox(page, 'Find a bundle').fill('R40');
  await expectText(names, /^runs\/r40$/);
  await names.click();
  await expectVerdict(page, /^Verification failed.*What to do.*runs\/r40$/);
  await expectText(panel(page, 'Steps and calls'), /The bundle’s word.*Order 0 is last/);
  await page.getByRole('button', { name: 'All bundles' }).click();
  await expectText(page.locator('button:focus'), /^runs\/r40$/);

  await demand(page, 'Recorder', 'someone');
  await expectText(panel(page, 'Overview'), '59 of 60 bundles failed');
  await demand(page, 'Run', 'r1');
  await expectText(page.getByRole('alert'), 'None of these 60 bundles passes as run r1 of someone');
  await demand(page, 'Recorder', 'ci');
  await expectVerdict(page, /^Intact and anchored, but not all was read This is run r1 of ci.*runs\/r1$/);
  await expectText(page.getByRole('main'), /nothing of the 59 other bundles.*Order 0 is next/);
  await demand(page, 'Run', 'r40');
  await expectText(page.getByRole('alert'), 'None of these 60 bundles passes as run r40 of ci');
});

it('says one sentence of a Windows checkout, and holds a bundle to a policy and a root', async () => {
  const { page, top, seal } = await offlineScene(open);
  const bundle = buildBundle({ policy: 'version = 1\n' });
  const crlf = (bytes) => Buffer.from(Buffer.from(bytes).toString().replaceAll('\n', '\r\n'));
  await drop(
    page,
    ...seal('win', {
      ...bundle,
      files: new Map([...bundle.files].map(([name, bytes]) => [name, crlf(bytes)])),
    }),
  );
  await expectVerdict(page, /as a Git checkout on Windows does.*\.gitattributes/);
  expect((await page.getByRole('main').innerText()).match(/CRLF/g)).toHaveLength(1);

  await drop(page, ...seal('unix', bundle));
  await page.getByText('More options', { exact: true }).click();
  await demand(page, 'Root', bundle.root.toUpperCase());
  writeFileSync(join(top, 'policy.toml'), 'version = 2\n');
  await choose(page, 'policy file', join(top, 'policy.toml'));
  await expectVerdict(page, /^Verification failed.*policy/);
  await page.getByRole('button', { name: 'Remove policy.toml' }).click();
  await expectVerdict(page, /^Intact and anchored/);
  await demand(page, 'Root', 'a'.repeat(64));
  await expectVerdict(page, /^Verification failed/);
  await page.getByRole('button', { name: 'Clear what I asked for' }).click();
  await expectVerdict(page, /^Intact and anchored/);
});
