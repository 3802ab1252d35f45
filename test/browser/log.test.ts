import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { formatEntry, parseReceipt, verifyReceipt } from '#anchor';
import {
  formatVerifierKey,
  generateSignerKey,
  leafHash,
  parseSignerKey,
  parseTrustFile,
  sha256,
  signCheckpoint,
  toBase64,
  verifyCheckpoint,
} from '#tlog';
import { holdfast, temporaryFolder } from '../support/cli.js';
import { download, expectAccessible, expectText, panel, PHONE, scene, useBrowser } from './browser.ts';

const { url, token, trustPath, plain, refund } = scene;
const trust = parseTrustFile(readFileSync(trustPath, 'utf8'));
const open = useBrowser();

async function search(page, text) {
  await page.getByRole('searchbox').fill(text);
  await page.getByRole('searchbox').press('Enter');
  await expectText(page.getByRole('main'), 'Open an entry to have it proved');
}

const listed = (page) => page.getByRole('rowheader');

/** The page over a made-up log, whose entry i was logged i seconds into 2026. `head` may be changed. */
async function openMadeUpLog(head) {
  const key = parseSignerKey(generateSignerKey('large.example'));
  const page = await open();
  await page.clock.install();
  await page.route('**/trust', (route) =>
    route.fulfill({ body: `log ${formatVerifierKey(key)}\nquorum none\n` }),
  );
  await page.route('**/checkpoint/latest', (route) => route.fulfill({ body: signCheckpoint(head, key) }));
  await page.route(/\/entries\?/, (route) => {
    const { after = -1, limit } = Object.fromEntries(new URL(route.request().url()).searchParams);
    const entries = Array.from({ length: +limit }, (_, i) => +after + 1 + i).map((index) => ({
      index,
      entry: formatEntry({ time: Date.UTC(2026) + index * 1000, recorder: 'r', root: 'a'.repeat(64) }),
    }));
    return route.fulfill({ json: { entries, next: null } });
  });
  await page.goto(url);
  return page;
}

it('shows the log at a glance, and tells what it verified from what it was told', async () => {
  const { size, hash } = verifyCheckpoint(await (await fetch(`${url}/checkpoint`)).text(), trust);
  const page = await open(url);
  await expectText(page.getByRole('heading', { level: 1 }), 'log.example/agents');
  await expectText(
    panel(page, 'Latest checkpoint'),
    `Verified in this browser ${size} entries Tree hash ${toBase64(hash)} Signed by ${formatVerifierKey(trust.logs[0].key)}`,
  );
  await expectText(
    panel(page, 'Witnesses'),
    /Verified in this browser.*audit-office cosigned \d+ seconds? ago/,
  );
  await expectText(
    panel(page, 'Recent entries'),
    RegExp(`The log’s word.* ${size - 1} Seal ci-prod refund/4711`),
  );
  await panel(page, 'Growth')
    .getByRole('img', { name: `${size} entries from` })
    .waitFor();
  await expectAccessible(page);

  await page.clock.setFixedTime(Date.now() + 3.5 * 3_600_000);
  await page.reload();
  await expectText(panel(page, 'Witnesses'), 'audit-office cosigned the newest checkpoint 3 hours ago');
});

it('finds a root, a recorder, a run and an entry as people paste them', async () => {
  const page = await open(url);
  const spaced = plain.root.toUpperCase().replace(/.{16}/g, '$& ');
  for (const [text, title, indexes] of [
    [` ${spaced}`, 'Entries with this root', `${plain.index}`],
    ['CI-Prod ', 'Recorder ci-prod', '30 31 32 33 34 35'],
    ['ci-prod/refund/4711', 'Run refund/4711 of ci-prod', '32 33 34 35'],
    ['DEPLOY/plain-1', 'Runs named deploy/Plain-1', `${plain.index}`],
    ['Local  Nightly/7', 'Run nightly/7 of local', '7'],
    ['#12', 'The entry with this number', '12'],
  ]) {
    await search(page, text);
    await expectText(listed(panel(page, title)), RegExp(`^${indexes}$`));
  }

  await search(page, 'local');
  await page.getByRole('button', { name: 'Next' }).click();
  await expectText(listed(page), /^25 26 27 28 29$/);
  await expectAccessible(page);

  for (const text of ['<b>none</b>', token]) {
    await search(page, text);
    await expectText(page.getByRole('main'), RegExp(`For “${text.slice(0, 9)}.*Nothing found`));
  }
  expect([page.url(), ...page.sent].join()).not.toContain(token);
});

it('proves an entry at its own address, draws its path and marks, and gives its receipt', async () => {
  const page = await open(`${url}/#/entries/${refund.index}`, { ...PHONE, colorScheme: 'dark' });
  await expectText(panel(page, 'In the log'), /Verified in this browser.*ci-prod The log’s word.*Witnessed/);
  await expectText(
    panel(page, 'Timeline of the run'),
    /3 marks, then the seal.*Opening mark.*after 7 events/,
  );
  await expectAccessible(page);

  const saved = await download(page, 'Download the receipt');
  expect(saved.suggestedFilename()).toBe(`${refund.root}.tlog-proof`);
  const receipt = parseReceipt(readFileSync(await saved.path(), 'utf8'));
  const { entry, checkpoint } = verifyReceipt(receipt, trust);
  expect(entry.root).toBe(refund.root);
  const drawn = (kind) =>
    page.locator(`.node.${kind}`).evaluateAll((nodes) => nodes.map(({ title }) => title));
  expect(await drawn('given')).toEqual(receipt.inclusion.map(toBase64).toReversed());
  expect(await drawn('end')).toEqual([checkpoint.hash, leafHash(formatEntry(entry))].map(toBase64));

  await page.getByRole('link', { name: 'Log', exact: true }).click();
  await panel(page, 'Recent entries').waitFor();
  await expectAccessible(page);
});

it("a seal's receipt that is saved beside its bundle verifies it offline, and a mark's does not", async () => {
  const folder = temporaryFolder();
  cpSync(refund.path, join(folder, 'run'), { recursive: true });
  const page = await open();
  const saveAndVerify = async (index, name) => {
    await page.goto(`${url}/#/entries/${index}`);
    await expectText(page.getByRole('heading', { level: 1 }), `Entry ${index}`);
    const saved = await download(page, 'Download the receipt');
    writeFileSync(join(folder, name ?? saved.suggestedFilename()), readFileSync(await saved.path()));
    return holdfast(['verify', 'run', '--offline', '--trust', trustPath], { cwd: folder });
  };
  // The last mark's, first under its own name and then under the seal's.
  expect((await saveAndVerify(refund.index - 1)).status).toBe(3);
  expect((await saveAndVerify(refund.index - 1, `${refund.root}.tlog-proof`)).status).toBe(3);
  expect(await saveAndVerify(refund.index)).toMatchObject({ status: 0 });
});

it('shows nothing as verified when a proof is false, and warns while witnesses have not cosigned', async () => {
  const page = await open(`${url}/#/entries/999`);
  const main = page.getByRole('main');
  await expectText(main, 'no such entry');
  const answer = async (index, change) => {
    const body = await (await fetch(`${url}/entries/${index}`)).text();
    await page.route(`${url}/entries/${index}`, (route) => route.fulfill({ body: change(body) }));
    await page.goto(`${url}/#/entries/${index}`);
  };
  await answer(1, (body) => body.replaceAll('nightly/1', 'nightly/2'));
  await expectText(main, 'proof is not accepted');
  expect(await main.innerText()).not.toContain('Verified');
  await answer(2, (body) => body.replace('"index":2', '"index":3'));
  await expectText(main, 'Asked for entry 2, the log gave 3');
  await answer(3, (body) => body.replace(' w.example ', ' unknown.example '));
  await expectText(main, 'witnesses have not cosigned it');
});

it('warns of an entry that is dated after the present', async () => {
  const page = await open();
  await page.clock.setFixedTime(Date.now() - 86_400_000);
  await page.goto(`${url}/#/entries/1`);
  await expectText(page.getByRole('main'), /Entry 1 is dated .*this machine's clock/);
  expect(await panel(page, 'In the log').innerText()).not.toContain('Verified');
});

it('says that it is loading, then that the log is away, and recovers', async () => {
  const page = await open();
  const held = [];
  await page.route('**/checkpoint/latest', (route) => held.push(route), { times: 1 });
  await page.goto(url);
  await expect.poll(() => held, { timeout: 20_000 }).toHaveLength(1);
  await expectText(page.getByRole('status'), 'Asking the log');
  await held[0].fulfill({ status: 503, json: { detail: 'the database is away' } });
  await expectText(page.getByRole('alert'), 'the database is away');
  await page.getByRole('button', { name: 'Try again' }).click();
  await expectText(panel(page, 'Latest checkpoint'), 'Verified in this browser');
});

it('follows an empty log to ten million entries in few requests, and keeps a fork in sight', async () => {
  const head = { size: 0, hash: sha256('') };
  const page = await openMadeUpLog(head);
  await expectText(page.getByRole('main'), /0 entries.*None in the trust file.*No entries yet/);

  Object.assign(head, { size: 10_000_000, hash: sha256('large') });
  await page.clock.fastForward(10_000);
  await page
    .getByRole('img', { name: '10,000,000 entries from 2026-01-01 00:00:00 UTC to 2026-04-26' })
    .waitFor();
  await expectText(listed(page), /^9999999 .* 9999990$/);
  expect(page.sent.length).toBeLessThan(40);

  for (const tree of ['forked', 'large']) {
    head.hash = sha256(tree);
    await Promise.all([page.waitForResponse('**/checkpoint/latest'), page.clock.fastForward(10_000)]);
    await expectText(page.getByRole('main'), /^The log has forked It signed two different trees/);
  }
});

it.each(['/logs/main/', '/logs/main'])('works behind a proxy that mounts the log at %s', async (mount) => {
  const page = await open();
  const prefix = `${url}/logs/main`;
  await page.route(/\/logs\/main/, async (route) => {
    await route.fulfill({ response: await route.fetch({ url: route.request().url().replace(prefix, url) }) });
  });
  await page.goto(url + mount);
  await page.getByRole('img', { name: 'entries from' }).waitFor();
  await expectText(panel(page, 'Witnesses'), 'audit-office');
  await page.getByRole('link', { name: `Entry ${refund.index}` }).click();
  await expectText(panel(page, 'Timeline of the run'), '3 marks');
  expect(page.sent.filter((request) => !request.startsWith(`GET ${prefix}`))).toEqual([]);
  expect(await page.getByRole('link', { name: 'offline verifier' }).getAttribute('href')).toBe(
    `${prefix}/verifier.html`,
  );
});
