// Searching and paging, in a real log whose latest entries are all of one long run.
import { afterAll, beforeAll, expect, it } from 'vitest';
import { AdminClient } from '#client';
import { startLog } from '../support/log-process.js';
import { expectAccessible, expectText, panel, useBrowser } from './browser.ts';

const open = useBrowser();
const ROOT = '9e'.repeat(32);
const RECORDERS = 12;
const MARKS = 2100;
/** After a run `job/1` of each recorder, and the run `r0/job/1` of `local`. */
const FIRST_MARK = RECORDERS + 1;
const SEAL = FIRST_MARK + MARKS;

let log;
async function append(roots, token = log.token) {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  for (let at = 0; at < roots.length; at += 1000) {
    const body = JSON.stringify({ roots: roots.slice(at, at + 1000) });
    const { results } = await (
      await fetch(`${log.url}/roots/batch`, { method: 'POST', headers, body })
    ).json();
    expect(results.filter(({ status }) => status !== 201)).toEqual([]);
  }
}

beforeAll(async () => {
  log = await startLog();
  const admin = new AdminClient({ url: log.url, token: log.adminToken });
  const root = 'a'.repeat(64);
  for (let i = 0; i < RECORDERS; i++)
    await append([{ root, run: 'job/1' }], (await admin.addRecorder({ name: `r${i}` })).token);
  const marks = Array.from({ length: MARKS }, (_, events) => ({ root, run: 'long', events }));
  await append([{ root: ROOT, run: 'r0/job/1' }, ...marks, { root, run: 'long' }]);
});
afterAll(() => log?.remove());

async function search(page, text) {
  await page.getByRole('searchbox').fill(text);
  await press(page, 'Search');
  await expectText(page.locator('.lead'), text.trim().replace(/\s+/g, ' '));
}

/** The rows are those from one index to another, up or down. */
function expectRows(where, from, to = from) {
  const indexes = Array.from({ length: Math.abs(to - from) + 1 }, (_, i) => from + i * Math.sign(to - from));
  return expectText(where.getByRole('rowheader'), RegExp(`^${indexes.join(' ')}$`));
}

const press = (page, name) => page.getByRole('button', { name, exact: true }).click();

it("finds a run's name under every recorder, and both meanings of recorder/run", async () => {
  const page = await open(log.url);
  await search(page, 'job/1');
  await expectRows(panel(page, 'Runs named job/1'), 0, RECORDERS - 1);
  await search(page, 'r0/job/1');
  await expectRows(panel(page, 'Run job/1 of r0'), 0);
  await expectRows(panel(page, 'Runs named r0/job/1'), RECORDERS);
  await expectAccessible(page);
});

it('finds a root in what was pasted with it', async () => {
  const page = await open(log.url);
  for (const text of [`root: ${ROOT}.`, `"blake3:${ROOT}"`, `(0x${ROOT.slice(0, 30)} ${ROOT.slice(30)}).`]) {
    await search(page, text);
    await expectRows(panel(page, 'Entries with this root'), RECORDERS);
  }
});

it('keeps its place in either order, through a reload, a visit to an entry and Back', async () => {
  const page = await open(`${log.url}/#/search?q=local+long`);
  const [second, third] = [FIRST_MARK + 25, FIRST_MARK + 50];
  await expectRows(page, FIRST_MARK, second - 1);
  await press(page, 'Next');
  await expectRows(page, second, third - 1);
  // The keyboard keeps its place too.
  await page.keyboard.press('Enter');
  await expectRows(page, third, third + 24);
  await page.reload();
  await expectRows(page, third, third + 24);
  await page.getByRole('link', { name: `Entry ${third}` }).click();
  await panel(page, 'In the log').waitFor();
  await page.evaluate('history.back()');
  await expectRows(page, third, third + 24);
  await press(page, 'Previous');
  await expectRows(page, second, third - 1);

  await press(page, 'Newest first');
  await expectRows(page, SEAL, SEAL - 24);
  await press(page, 'Next');
  await expectRows(page, SEAL - 25, SEAL - 49);
  await page.reload();
  await expectText(page.locator('.pager'), `Entries ${SEAL - 25} to ${SEAL - 49}, newest first; more follow`);
  await expectAccessible(page);
  await press(page, 'Previous');
  await expectRows(page, SEAL, SEAL - 24);
  expect(await page.getByRole('button', { name: 'Previous' }).getAttribute('aria-disabled')).toBe('true');
  await page.evaluate('history.back()');
  await expectRows(page, SEAL - 25, SEAL - 49);
});

it('shows the end of a long run, and the neighbours of any of its marks', async () => {
  const page = await open(`${log.url}/#/entries/${FIRST_MARK}`);
  const timeline = panel(page, 'Timeline of the run');
  await expectText(timeline, RegExp(`At least 1,999 marks, then the seal.*ends with entry ${SEAL}: Seal`));
  await expectAccessible(page);
  const middle = FIRST_MARK + MARKS / 2;
  await page.goto(`${log.url}/#/entries/${middle}`);
  await expectRows(timeline, middle - 5, middle + 4);
  await timeline.getByRole('link', { name: `entry ${SEAL}` }).click();
  await expectRows(timeline, SEAL - 9, SEAL);
});

it('asks again for the same search, and shows no old result while it waits or when it fails', async () => {
  const page = await open(log.url);
  await search(page, 'late');
  await panel(page, 'Nothing found').waitFor();
  await append([{ root: ROOT, run: 'late' }]);
  await press(page, 'Search');
  await expectRows(page, SEAL + 1);

  const held = [];
  await page.route(/\/entries\?.*run=late/, (route) => held.push(route));
  await press(page, 'Search');
  await expect.poll(() => held, { timeout: 20_000 }).toHaveLength(1);
  expect(await page.getByRole('table').count()).toBe(0);
  await held[0].fulfill({ status: 503, json: { detail: 'the database is busy' } });
  await expectText(page.getByRole('main'), /^(?!.*Nothing found).*the database is busy/);
});

it('shows right-to-left text from the right, and leaves its neighbours where they are', async () => {
  const page = await open(log.url);
  for (const [text, fromLeft] of [
    ['א A ב.', '.בAא'],
    ['x אב 1 2', 'xבא12'],
    ['["א","ב",1]', '["א","ב",1]'],
    ['א\u202e 12', '12U+202Eא'],
  ]) {
    await page.goto(`${log.url}/#/search?${new URLSearchParams({ q: text })}`);
    await expect
      .poll(() => page.locator('.lead bdi').first().evaluate(readFromLeft), { timeout: 20_000 })
      .toBe(fromLeft);
  }
});

/** Runs in the page. */
function readFromLeft(element) {
  const walker = element.ownerDocument.createTreeWalker(element, 4);
  const range = element.ownerDocument.createRange();
  const drawn = [];
  for (let node; (node = walker.nextNode());) {
    for (let at = 0; at < node.length; at++) {
      range.setStart(node, at);
      range.setEnd(node, at + 1);
      drawn.push([range.getBoundingClientRect().left, node.data[at].trim()]);
    }
  }
  return drawn
    .sort(([a], [b]) => a - b)
    .map(([, character]) => character)
    .join('');
}
