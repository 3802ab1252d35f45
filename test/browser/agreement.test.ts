// The page and the command line get the same evidence, from a real log that gains a witness.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Uint8ArrayReader, Uint8ArrayWriter, ZipReader } from '@zip.js/zip.js';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { parseReceipt, verifyReceipt } from '#anchor';
import { inspectBundle, memoryFiles, OPENINGS_FILE } from '#bundle';
import { HttpLogReader, LogClient } from '#client';
import { parseTrustFile } from '#tlog';
import { gatherMarkProofs } from '#verify';
import { holdfast } from '../support/cli.js';
import { hiddenBundle } from '../support/hidden-scene.js';
import { writeFiles } from '../support/log-files.js';
import { startLog } from '../support/log-process.js';
import { buildBundle } from '../support/make-bundle.js';
import { edited, OTHER_HASH } from '../support/verify-scene.js';
import { witnessFlags } from '../support/witness-file.js';
import { startWitness } from '../support/witness-process.js';
import { choose, DESKTOP, drop, expectAccessible, expectText, panel, PHONE, useBrowser } from './browser.ts';
import { DROPPABLE } from './droppable.js';
import { chooseFiles, demand, expectVerdict, OFFLINE_VERIFIER, zipOf } from './verifier.ts';

const open = useBrowser();
const top = mkdtempSync(join(DROPPABLE, 'holdfast-agreement-'));
const at = (...names) => join(top, ...names);
const cli = (...args) => holdfast(args, { cwd: top });
let log;
let witness;

async function succeed(...args) {
  const env = { HOLDFAST_TOKEN: log.token, HOLDFAST_TRUST: 'late.txt' };
  const { status, stdout, stderr } = await holdfast(args, { cwd: top, env });
  if (status !== 0) throw new Error(stdout + stderr);
}

beforeAll(async () => {
  log = await startLog();
  const saveTrust = async (name) => writeFileSync(at(name), await (await fetch(`${log.url}/trust`)).text());
  const seal = async (trust, run, bundle, { marks = {}, files = bundle.files, receipt = true } = {}) => {
    const client = new LogClient({ trust: readFileSync(at(trust), 'utf8'), token: log.token });
    const { stateAt } = await inspectBundle(memoryFiles(bundle.files));
    for (const [events, root] of Object.entries(marks))
      await client.anchor({ run, events: +events, root: root ?? stateAt(+events) });
    const sealed = await client.anchor({ run, root: bundle.root, manifest: bundle.manifestHash });
    writeFiles(at('runs', run), files);
    if (receipt) writeFileSync(at('runs', `${run}.tlog-proof`), sealed.receipt);
  };
  let seed = 0;
  const plain = () => buildBundle({ seed: ++seed });
  const hidden = () => hiddenBundle(`${++seed}`.padStart(64, '0'));

  await saveTrust('early.txt');
  await seal('early.txt', 'unwitnessed', plain());
  await seal('early.txt', 'unwitnessed-marked', plain(), { marks: { 0: undefined, 2: undefined } });
  [witness] = await Promise.all([startWitness({ logs: log.trustPath, name: 'w.example' }), log.stop()]);
  await log.start({ flags: witnessFlags(at('witnesses.txt'), { office: witness }) });
  await saveTrust('late.txt');

  const late = (...args) => seal('late.txt', ...args);
  const changed = (bundle, name, change) => [bundle, { files: edited(bundle.files, name, change) }];
  const windows = plain();
  const crlf = (bytes) => Buffer.from(Buffer.from(bytes).toString().replaceAll('\n', '\r\n'));
  await Promise.all([
    late('good', plain()),
    late('marked', plain(), { marks: { 0: undefined, 3: undefined } }),
    late('rewritten', plain(), { marks: { 2: OTHER_HASH } }),
    late('no-receipt', plain(), { receipt: false }),
    late('altered', ...changed(plain(), 'agent_trace.json', (text) => text.replace('is next', 'is last'))),
    late('windows', windows, {
      files: new Map([...windows.files].map(([name, bytes]) => [name, crlf(bytes)])),
    }),
    late('hidden', hidden(), { marks: { 2: undefined } }),
    late('bad-opening', ...changed(hidden(), OPENINGS_FILE, (text) => text.replace('Ada', 'Eve'))),
    late('erased', hidden()),
  ]);
  await succeed('disclose', 'runs/hidden', '--call', '0', '--out', 'runs/disclosed');
  cpSync(at('runs/erased'), at('restored/erased'), { recursive: true });
  await succeed('erase', 'runs/erased', '--match', 'Ada', '--reason', 'request 17');
  writeFiles(at('runs', 'never-sealed'), plain().files);
  // The same run again, with the proofs of its marks beside it.
  const trust = parseTrustFile(readFileSync(at('late.txt'), 'utf8'));
  cpSync(at('runs/rewritten'), at('runs/rewritten-proved'), { recursive: true });
  const receipt = readFileSync(at('runs/rewritten.tlog-proof'), 'utf8');
  writeFileSync(at('runs/rewritten-proved.tlog-proof'), receipt);
  const proofs = await gatherMarkProofs(
    verifyReceipt(parseReceipt(receipt), trust),
    new HttpLogReader(log.url),
    trust,
  );
  writeFileSync(at('runs/rewritten-proved.tlog-proof-marks'), proofs);
  await zipOf(at('runs'));
  const sound = ['good', 'marked', 'hidden', 'erased', 'unwitnessed-marked'].map((name) => `runs/${name}`);
  await succeed('export', ...sound, '--out', 'export.zip');
});

afterAll(async () => {
  await Promise.all([log?.remove(), witness?.remove()]);
  rmSync(top, { recursive: true });
});

const outcome = (standing, code, unchecked) => [standing, code, unchecked].filter(Boolean).join(' ');

async function cliOutcomes(...args) {
  const { json } = await cli('verify', ...args, '--json');
  return Object.fromEntries(
    (json.results ?? [json]).map(({ bundle, standing, code, unchecked }) => [
      bundle,
      outcome(standing, code, unchecked.map(({ name }) => name).join(' ')),
    ]),
  );
}

async function pageOutcomes(page) {
  await page.locator('[data-standing]').first().waitFor();
  const rows = await page
    .locator('[data-standing]')
    .evaluateAll((rows) =>
      rows.map((row) => [row.querySelector('.link, .subject').innerText, { ...row.dataset }]),
    );
  return Object.fromEntries(
    rows.map(([name, row]) => [name, outcome(row.standing, row.code, row.unchecked)]),
  );
}

async function openPage(isOnline, trust?) {
  const page = await open(isOnline ? `${log.url}/#/verify` : OFFLINE_VERIFIER);
  if (trust) await choose(page, 'trust file', at(trust));
  await expectText(page.getByRole('complementary'), trust ?? 'the log itself');
  return page;
}

const ONLINE = {
  altered: 'against root_mismatch',
  'bad-opening': 'against bad_opening',
  disclosed: 'holds withheld',
  erased: 'holds erased',
  'erased.erasure-1': 'holds',
  good: 'holds',
  hidden: 'holds',
  marked: 'holds',
  'never-sealed': 'against not_anchored',
  'no-receipt': 'holds',
  rewritten: 'against mark_off_chain',
  'rewritten-proved': 'against mark_off_chain',
  unwitnessed: 'holds',
  'unwitnessed-marked': 'holds',
  windows: 'against file_changed',
};
const OFFLINE = {
  ...ONLINE,
  disclosed: 'holds withheld marks',
  hidden: 'holds marks',
  marked: 'holds marks',
  'never-sealed': 'could_not_tell no_receipt',
  'no-receipt': 'could_not_tell no_receipt',
  rewritten: 'holds marks',
  'unwitnessed-marked': 'holds marks',
};
const NO_QUORUM = { unwitnessed: 'against quorum_not_met', 'unwitnessed-marked': 'against quorum_not_met' };

it.each([
  ['online', 'early.txt', ONLINE],
  ['online', 'late.txt', ONLINE],
  ['online', undefined, ONLINE],
  ['offline', 'early.txt', OFFLINE],
  ['offline', 'late.txt', { ...OFFLINE, ...NO_QUORUM }],
])('agree %s under the trust file %s, on a folder and on zips', async (mode, trust, expected) => {
  const page = await openPage(mode === 'online', trust);
  const flags = ['--trust', trust ?? 'late.txt', ...(mode === 'offline' ? ['--offline'] : [])];
  for (const given of ['runs', 'runs.zip', 'export.zip']) {
    await drop(page, at(given));
    await page.getByRole('button', { name: `Remove ${given}`, exact: true }).waitFor();
    const [ofPage, ofCli] = await Promise.all([pageOutcomes(page), cliOutcomes(given, ...flags)]);
    expect(ofPage).toEqual(ofCli);
    if (given === 'runs')
      expect(ofCli).toEqual(
        Object.fromEntries(Object.entries(expected).map(([name, text]) => [`runs/${name}`, text])),
      );
  }
});

it('agree under each demand', async () => {
  const page = await openPage(true, 'late.txt');
  await drop(page, at('runs'));
  await page.getByText('More options', { exact: true }).click();
  const flags = ['--trust', 'late.txt'];
  let last = await pageOutcomes(page);
  for (const [label, flag] of [
    ['Do not ask the log', '--offline'],
    ['Require checked marks', '--require-marks'],
    ['Require that no value is withheld', '--require-values'],
    ['Check the root only', '--root-only'],
  ]) {
    await page.getByLabel(label).check();
    flags.push(flag);
    const [ofPage, ofCli] = await Promise.all([pageOutcomes(page), cliOutcomes('runs', ...flags)]);
    expect(ofPage).toEqual(ofCli);
    expect(ofPage).not.toEqual(last);
    last = ofPage;
  }
});

it('agree that a copy from before an erasure still has its values', async () => {
  cpSync(at('runs/erased.erasure-1'), at('restored/erased.erasure-1'), { recursive: true });
  const page = await openPage(true, 'late.txt');
  await drop(page, at('restored'));
  const ofCli = await cliOutcomes('restored', '--trust', 'late.txt');
  expect(ofCli).toEqual({ 'restored/erased': 'holds not_erased', 'restored/erased.erasure-1': 'holds' });
  expect(await pageOutcomes(page)).toEqual(ofCli);
  await expectText(page.getByRole('main'), /erased values are still here.*this copy still has \d/);
});

it("agree that an erasure is not held to its run's root", async () => {
  const page = await openPage(false, 'late.txt');
  const root = readFileSync(at('runs/erased/witness_root.txt'), 'utf8').trim();
  await page.getByText('More options', { exact: true }).click();
  await demand(page, 'Root', root);
  await drop(page, at('export.zip'));
  const ofPage = await pageOutcomes(page);
  expect(ofPage).toEqual(
    await cliOutcomes('export.zip', '--trust', 'late.txt', '--offline', '--expect', root),
  );
  expect(
    Object.keys(ofPage)
      .filter((name) => ofPage[name].startsWith('holds'))
      .sort(),
  ).toEqual(['export.zip/erased', 'export.zip/erased.erasure-1']);
});

it('agree that a damaged receipt in another folder accuses no bundle while the log can be asked', async () => {
  cpSync(at('runs/good'), at('stray/good'), { recursive: true });
  mkdirSync(at('stray/mail'));
  const receipt = readFileSync(at('runs/good.tlog-proof'), 'utf8');
  writeFileSync(at('stray/mail/x.tlog-proof'), receipt.replace(/^index \d+/m, 'index 0'));
  const page = await openPage(true, 'late.txt');
  await drop(page, at('stray'));
  expect(await pageOutcomes(page)).toEqual({ 'stray/good': 'holds' });
  expect(await cliOutcomes('stray', '--trust', 'late.txt')).toEqual({ 'stray/good': 'holds' });
});

it('agree on a receipt from before the witnesses, be it found beside its bundle or named', async () => {
  const page = await openPage(true);
  const receipt = at('runs/unwitnessed.tlog-proof');
  await drop(page, at('runs/unwitnessed'));
  await chooseFiles(page, receipt);
  await expectText(
    panel(page, 'Checks'),
    'does not show all that is asked, so the seal was taken from the log',
  );
  await expectVerdict(page, 'Intact and anchored');

  cpSync(receipt, at('mail.tlog-proof'));
  await drop(page, at('runs/unwitnessed'), at('runs/unwitnessed.tlog-proof'));
  await chooseFiles(page, at('mail.tlog-proof'));
  await expectVerdict(page, /Verification failed.*quorum.*trust file that the log offers today/);
  const ofCli = await cliOutcomes('runs/unwitnessed', '--receipt', 'mail.tlog-proof', '--trust', 'late.txt');
  expect(Object.values(await pageOutcomes(page))).toEqual(Object.values(ofCli));
});

it.each([
  ['a phone', PHONE],
  ['a desktop', DESKTOP],
])(
  'an export verifies on %s by its own verifier, from disk, with its marks and no request',
  async (_, screen) => {
    const entries = await new ZipReader(new Uint8ArrayReader(readFileSync(at('export.zip'))), {
      useWebWorkers: false,
    }).getEntries();
    const verifier = entries.find(({ filename }) => filename.endsWith('.html'));
    mkdirSync(at('unpacked'), { recursive: true });
    const path = at('unpacked', verifier.filename);
    writeFileSync(path, await verifier.getData(new Uint8ArrayWriter()));

    const page = await open(pathToFileURL(path).href, screen);
    await chooseFiles(page, at('export.zip'));
    await page.getByRole('button', { name: 'Remove export.zip' }).waitFor();
    await expectText(page.getByRole('main'), 'Choose a trust file, above');
    await choose(page, 'trust file', at('late.txt'));
    await page.getByText('More options', { exact: true }).click();
    await page.getByLabel('Require checked marks').check();
    await expectText(
      panel(page, 'Overview'),
      /1 of 5 bundles checked in part.*4 intact and anchored. Besides, 1 erasure/,
    );
    await expectAccessible(page);

    await page.getByRole('button', { name: 'export.zip/marked', exact: true }).click();
    await expectVerdict(page, 'Intact and anchored');
    await expectText(panel(page, 'Checks'), /Marks passed 2 proved/i);
    await expectText(panel(page, 'What was sent'), 'Nothing.');
    expect(page.sent).toEqual([]);
  },
);
