import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { signStatement } from '#anchor';
import { inspectBundle } from '#bundle';
import { folderFiles } from '#bundle/node';
import { formatVerifierKey, generateSignerKey, parseSignerKey } from '#tlog';
import { makeBundle } from '../support/make-bundle.js';
import { MemoryLog, witnessKey } from '../support/memory-log.js';
import { CRASHED_RUN, end, start, writeScriptedBundle } from '../support/scripted-run.js';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { recorderKey } from '../support/verify-scene.js';
import {
  choose,
  download,
  drop,
  expectAccessible,
  expectText,
  isFirefox,
  panel,
  PHONE,
  scene,
  useBrowser,
} from './browser.ts';
import { chooseFiles, demand, expectVerdict, textbox, watchProgress, zipOf } from './verifier.ts';

const { url, trustPath, folder, plain, markup, refund, MARKUP } = scene;
const open = useBrowser();

async function openVerifier(options) {
  const page = await open(`${url}/#/verify`, options);
  await page.getByText('the log itself').waitFor();
  page.sent.length = 0;
  return page;
}

/** Holds the browser's record of requests against these paths, and against what the page says that it sent. */
async function expectSent(page, paths) {
  const sent = page.sent.splice(0).map((request) => request.replace(url, ''));
  expect(new Set(sent)).toEqual(new Set(paths.map((path) => `GET ${path}`)));
  const shown = (await panel(page, 'What was sent').innerText()).match(/GET \S+/g) ?? [];
  expect(shown.toSorted()).toEqual(sent.toSorted());
}

const statuses = (page) => panel(page, 'Checks').locator('small').allInnerTexts();

function copyOf({ path }) {
  const copy = join(temporaryFolder(), 'copy');
  cpSync(path, copy, { recursive: true });
  return copy;
}

function edit(bundle, name, from, to) {
  writeFileSync(join(bundle, name), readFileSync(join(bundle, name), 'utf8').replace(from, to));
}

it('passes a good bundle check by check, shows its blocked call, and holds it to a run', async () => {
  const page = await openVerifier();
  await choose(page, 'folder', refund.path);
  await expectVerdict(page, /Intact and anchored.*Any recorder can.*key came from the log itself/);
  expect(await statuses(page)).toEqual(['passed', 'passed', 'passed', 'skipped', 'passed']);
  const steps = panel(page, 'Steps and calls');
  await expectText(steps, /Verified in this browser.*qualifies for a full refund/);
  await expectAccessible(page);
  await page.getByRole('button', { name: 'Refused 1' }).click();
  await expectText(
    steps.getByRole('listitem'),
    /^Call 3 payments.refund blocked .*50000.*Rule one-refund-per-ticket.*a person's approval Step 2 .*asks for compensation/,
  );
  await page.getByRole('button', { name: 'Show in the run' }).click();
  await expectText(steps.locator('li:focus'), /^Call 3 /);
  expect(await steps.getByRole('listitem').count()).toBe(9);

  await demand(page, 'Run', ' refund ');
  await expectText(page.getByRole('alert'), '“Run” needs “Recorder”');
  await demand(page, 'Run', ' ci-prod/refund/4711 ');
  const meant = page.getByRole('button', { name: 'Check as run refund/4711 of ci-prod' });
  await meant.waitFor();
  await demand(page, 'Recorder', 'CI-Prod ');
  await expectVerdict(page, /Verification failed.*Leave the recorder’s name out/);
  await meant.click();
  expect(await textbox(page, 'Run').inputValue()).toBe('refund/4711');
  await expectVerdict(page, 'This is run refund/4711 of ci-prod');

  await page.getByRole('link', { name: `Entry ${refund.index}` }).click();
  await expectText(panel(page, 'In the log'), refund.root);
  await page.goBack();
  await expectVerdict(page, 'This is run refund/4711 of ci-prod');
  await textbox(page, 'Run').fill('markup');
  await expectText(page.getByRole('main'), 'Press Enter');
  expect(await panel(page, 'Verdict').count()).toBe(0);
  await page.keyboard.press('Enter');
  await expectVerdict(page, /Verification failed.*ci-prod\/markup was sealed.*What to do/);
});

it('sends only the root with no receipt, nothing with one, and numbers and names for marks', async () => {
  const page = await openVerifier();
  await drop(page, plain.path);
  await expectVerdict(page, 'Intact and anchored');
  await expectSent(page, [`/proof/${plain.root}`, `/proof/${plain.root}?recorder=ci-prod`]);

  await drop(page, plain.receipt);
  await expectText(panel(page, 'Checks'), 'proved by the receipt plain.tlog-proof');
  await expectSent(page, []);

  await drop(page, refund.receipt, refund.path);
  await expectText(panel(page, 'Checks'), '3 proved and on the chain');
  const marks = [1, 2, 3].map((back) => refund.index - back);
  await expectSent(page, [
    ...marks.flatMap((index) => [`/entries/${index}`, `/consistency/${index + 1}/${refund.index + 1}`]),
    '/entries?recorder=ci-prod&run=refund%2F4711&limit=1000',
  ]);
});

it('fails a bundle with one word altered, and vouches for none of its steps', async () => {
  const bundle = copyOf(refund);
  edit(bundle, 'agent_trace.json', 'qualifies', 'begs');
  const page = await openVerifier({ ...PHONE, colorScheme: 'dark' });
  await chooseFiles(page, refund.receipt);
  await expectText(page.getByRole('main'), 'Now give the bundle');
  await choose(page, 'folder', bundle);
  await expectVerdict(page, /Verification failed.*witness_root.txt.*Do not rely on this bundle/);
  expect(await statuses(page)).toEqual(['failed', 'failed', 'failed', 'skipped', 'skipped']);
  await expectText(panel(page, 'Checks'), 'changed after it was sealed');
  await expectText(panel(page, 'Steps and calls'), /The bundle’s word.*begs for a full refund/);
  await expectAccessible(page);

  await page.getByRole('button', { name: 'Remove refund.tlog-proof' }).click();
  await expectText(panel(page, 'Checks'), 'The log shows that run ci-prod/refund/4711 was sealed');
  const { root } = await inspectBundle(folderFiles(bundle));
  await expectSent(page, [`/proof/${root}`, `/proof/${refund.root}`]);
});

it('shows a recovered run in amber, and fails a start step that has no call', async () => {
  const [log, top] = [new MemoryLog(), temporaryFolder()];
  const page = await openVerifier();
  const give = async (name, script) => {
    const { folder, root, manifestHash } = writeScriptedBundle(join(top, name), script, { recovered: true });
    const index = log.append({ recorder: 'ci', root, manifest: manifestHash });
    writeFileSync(`${folder}.tlog-proof`, log.receiptText(index));
    await drop(page, folder, `${folder}.tlog-proof`);
  };
  writeFileSync(join(top, 'trust.txt'), log.trustText());
  await choose(page, 'trust file', join(top, 'trust.txt'));

  await give('crashed', CRASHED_RUN);
  await expectVerdict(page, /but recovered from a journal.*may be incomplete.*1 call ended as "drop"/);
  expect(await panel(page, 'Verdict').getAttribute('class')).toBe('headline warn');
  await expectText(panel(page, 'The run'), /Approvals 1 approved, 1 denied.*Dropped.*Recovered/);
  await expectText(
    panel(page, 'Steps and calls'),
    /Call 0 wait dropped.*Call 1 pay ok approved .*Approved by .*Denied by/,
  );

  await give('forged', [start(0)]);
  await expectVerdict(page, /Verification failed.*names call 0, which is not in the run/);
});

it('shows in amber a run that was observed or abandoned, or has a call that was not gated', async () => {
  const [log, top] = [new MemoryLog(), temporaryFolder()];
  const page = await openVerifier();
  writeFileSync(join(top, 'trust.txt'), log.trustText());
  await choose(page, 'trust file', join(top, 'trust.txt'));
  const cases = [
    [
      { observed: true },
      'assistant',
      /but observed, not gated.*The run was observed/,
      /Observed its calls were/,
    ],
    [{ abandoned: true }, 'assistant', /but abandoned.*may be incomplete/, /Abandoned sealed because/],
    [{}, 'observed', /but not every call was gated.*1 call was observed/, /Ungated 1 call was observed/],
  ];
  for (const [i, [options, role, verdict, fact]] of cases.entries()) {
    const { folder, root, manifestHash } = writeScriptedBundle(
      join(top, `run-${i}`),
      [{ ...end(0), role }],
      options,
    );
    const index = log.append({ recorder: 'ci', root, manifest: manifestHash });
    writeFileSync(`${folder}.tlog-proof`, log.receiptText(index));
    await drop(page, folder, `${folder}.tlog-proof`);
    await expectVerdict(page, verdict);
    expect(await panel(page, 'Verdict').getAttribute('class')).toBe('headline warn');
    await expectText(panel(page, 'The run'), fact);
  }
});

it('says that a file changed after it was chosen, and can check the root alone', async () => {
  const bundle = copyOf(plain);
  const page = await openVerifier();
  await choose(page, 'folder', bundle);
  await expectText(panel(page, 'Steps and calls'), 'Order 1 is next');
  edit(bundle, 'meta.json', '\n', '\r\n');
  await demand(page, 'Recorder', 'ci-prod');
  // Firefox reads such a file as it now is.
  await expectVerdict(
    page,
    isFirefox ? 'Verification failed' : /Could not tell.*meta.json cannot be read.*choose it again/,
  );

  await choose(page, 'folder', bundle);
  await expectVerdict(page, /Verification failed.*run is intact.*tick “Check the root only”/);
  await page.getByText('More options', { exact: true }).click();
  await page.getByLabel('Check the root only').check();
  await expectVerdict(page, /not all was checked.*Only the root is covered/);
});

it('says that a bundle is not anchored, and tells that from a log that is unreachable', async () => {
  const { folder, root } = makeBundle(join(temporaryFolder(), 'run'), { seed: 99 });
  const page = await openVerifier();
  await choose(page, 'folder', folder);
  await expectVerdict(page, `Not anchored The log shows no seal of root ${root.slice(0, 12)}`);
  await expectSent(page, [`/proof/${root}`, `/entries?root=${root}&limit=1`]);

  await page.context().route('**/proof/*', (route) => route.abort());
  await page.getByRole('button', { name: 'Check again' }).click();
  await expectVerdict(page, /Could not tell.*Cannot reach the log/);
});

it('shows markup, bidi marks and control characters as text', async () => {
  const bundle = copyOf(markup);
  writeFileSync(join(bundle, '<b>\u202etxt.exe'), '');
  const page = await openVerifier();
  await choose(page, 'folder', bundle);
  const steps = panel(page, 'Steps and calls');
  await expectText(steps, `</a>" Action "payU+202E001U+0007" Call 0 ${MARKUP} blocked`);
  await expectText(panel(page, 'Checks'), '"<b>\\u{202e}txt.exe" is unlisted');
  expect(await page.locator('main :is(img, script, b, [href="#x"])').count()).toBe(0);
  expect(await page.getByRole('main').textContent()).not.toMatch(/[\u202e\u0007]/);
});

it('takes a folder of bundles with their receipts, but never a trust file from it', async () => {
  const page = await open(url);
  await panel(page, 'Recent entries').waitFor();
  await drop(page, folder);
  await expectText(panel(page, 'Overview'), /^3 bundles intact and anchored.*key came from the log itself/);
  await page.getByRole('button', { name: /\/refund$/ }).click();
  await expectText(panel(page, 'Checks'), /proved by the receipt \S+\/refund.tlog-proof/);

  await drop(page, trustPath);
  await expectText(page.getByRole('alert'), 'There is no bundle here');
  expect(await panel(page, 'Verdict').count()).toBe(0);
  await expectText(page.getByRole('complementary'), 'from the log itself');
});

it("goes by the user's trust file, also after a reload, until that is forgotten", async () => {
  const other = join(temporaryFolder(), 'other.txt');
  const key = formatVerifierKey(parseSignerKey(generateSignerKey('log.example/agents')));
  writeFileSync(other, `\ufefflog ${key}\r\nquorum none\r\n`);
  const page = await openVerifier();
  const bar = page.getByRole('complementary');
  await choose(page, 'trust file', join(plain.path, 'meta.json'));
  await expectText(bar, /from the log itself.*was not taken: the trust file is malformed/);
  await choose(page, 'trust file', await zipOf(copyOf(plain)));
  await expectText(bar, /copy.zip was not taken: it is evidence/i);
  await choose(page, 'trust file', other);
  await expectText(bar, /from your file other.txt.*does not list the key that this log shows/);

  await page.reload();
  await choose(page, 'folder', plain.path);
  await expectVerdict(page, /Verification failed.*not signed by the trusted key/);
  await page.getByRole('button', { name: 'Forget it' }).click();
  await expectVerdict(page, 'Intact and anchored');
});

it('holds a receipt to one of several trust files, and is green only when nothing is left open', async () => {
  const place = temporaryFolder();
  const write = (name, text) => (writeFileSync(join(place, name), text), join(place, name));
  const log = new MemoryLog({ witnesses: [witnessKey('w')] });
  const { folder, root, manifestHash } = makeBundle(join(place, 'run'));
  const [old, current] = [recorderKey(), recorderKey()];
  const claim = { recorder: 'ci', root, manifest: manifestHash };
  log.append({ ...claim, signature: signStatement(log.origin, claim, old.key) });
  const page = await openVerifier(PHONE);
  const tone = () => panel(page, 'Verdict').getAttribute('class');

  await choose(page, 'trust file', [trustPath, write('retired.txt', log.trustText())]);
  const both = /your file my-trust.txt.*your file retired.txt/;
  await expectText(page.getByRole('complementary'), both);
  await page.reload();
  await expectText(page.getByRole('complementary'), both);
  await drop(page, folder, write('run.tlog-proof', log.receiptText(0)));
  await page.getByText('More options', { exact: true }).click();
  await demand(page, 'Recorder’s key', `${current.publicKey}, ${old.publicKey}`);
  await expectText(panel(page, 'The run'), /signed with the key that you gave.*Trust file retired.txt/);
  expect(await tone()).toContain('good');

  await chooseFiles(page, write('bare.tlog-proof', log.receiptText(0, { cosigners: [] })));
  await expectVerdict(page, /Verification failed.*quorum "witnesses" of the trust file retired.txt/);
  await page.getByLabel('Add another').setInputFiles(write('lax.txt', log.trustText({ threshold: 0 })));
  await expectVerdict(page, /not all was checked.*No witness vouches.*retired.txt demands/);
  expect(await tone()).toContain('warn');
  await expectAccessible(page);

  log.append({ ...log.entry(0), time: Date.now() + 86_400_000 });
  await chooseFiles(page, write('ahead.tlog-proof', log.receiptText(1)));
  await expectVerdict(page, /Could not tell.*this machine's clock/);
  await demand(page, 'Sealed before', '2025010100');
  await expectText(page.getByRole('alert'), 'could be a date or Unix time');
});

it('goes by a trust file that an earlier version of the page kept', async () => {
  const page = await openVerifier();
  const kept = JSON.stringify({ name: 'kept.txt', text: readFileSync(trustPath, 'utf8') });
  await page.evaluate(([key, value]) => localStorage.setItem(key, value), [`holdfast/trust/v1 ${url}`, kept]);
  await page.reload();
  await expectText(page.getByRole('complementary'), 'from your file kept.txt');
});

it('can be used by keyboard alone', async () => {
  const page = await open();
  const chooser = page.waitForEvent('filechooser');
  await page.goto(url);
  await panel(page, 'Recent entries').waitFor();
  for (const key of ['Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
  await page.getByRole('heading', { name: 'Verify a bundle' }).waitFor();
  for (const key of ['Tab', 'Tab', 'Space']) await page.keyboard.press(key);
  expect(await (await chooser).element().getAttribute('webkitdirectory')).toBe('');
  await choose(page, 'folder', plain.path);
  await expectVerdict(page, 'Intact and anchored');
});

it('checks a large bundle in a worker, and builds one page of its rows', async () => {
  const { folder } = makeBundle(join(temporaryFolder(), 'large'), { calls: 2500 });
  const page = await openVerifier();
  await watchProgress(page);
  await choose(page, 'folder', folder);
  const steps = panel(page, 'Steps and calls');
  await expectText(steps, '1 to 50 of 5,000');
  expect(await page.evaluate('progress')).toContainEqual(
    expect.stringMatching(/^File \d+ of \d+: \w+\.json/),
  );
  expect(page.workers()).toHaveLength(1);
  await page.getByLabel('Go to').pressSequentially('5000');
  await page.keyboard.press('Enter');
  await expectText(steps, /4,951 to 5,000 of 5,000.*Order 2499 is next/);
  expect(await steps.getByRole('listitem').count()).toBe(50);

  await page.getByRole('button', { name: 'Remove large' }).click();
  await expect.poll(() => page.workers().length, { timeout: 20_000 }).toBe(0);
});

it('offers a verifier that works from disk with no network, and with no key of its own', async () => {
  const path = join(temporaryFolder(), 'verifier.html');
  await (await download(await open(url), 'Download the offline verifier')).saveAs(path);
  const address = pathToFileURL(path).href;
  const page = await open(address, { offline: true });
  await choose(page, 'folder', refund.path);
  await expectText(page.getByRole('main'), 'Choose a trust file, above');
  await expectAccessible(page);

  await choose(page, 'trust file', trustPath);
  await expectVerdict(page, /Could not tell.*give the receipt/);
  await chooseFiles(page, refund.receipt);
  await expectVerdict(page, /not all was checked.*marks, and they were not checked\./);
  await expectText(panel(page, 'The run'), /Witnessed 20\d\d-/);

  await chooseFiles(page, plain.receipt);
  await expectVerdict(page, /Verification failed.*receipt of another/);
  await drop(page, plain.path, plain.receipt);
  await expectVerdict(page, `as it was sealed in entry ${plain.index}`);
  await drop(page, folder);
  await expectText(panel(page, 'Overview'), '1 of 3 bundles checked in part');
  expect(page.sent).toEqual([]);
});
