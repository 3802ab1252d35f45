import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { pad, staticFiles, writeFiles } from '../../support/log-files.js';
import { makeBundle } from '../../support/make-bundle.js';
import { MemoryLog } from '../../support/memory-log.js';

const KILL_AT_WRITE = join(import.meta.dirname, '../../support/kill-at-write.cjs');
/** The format's name, the HMAC, the tree's size and hash, and the latest time. */
const RECORDS_OFFSET = 24 + 32 + 8 + 32 + 8;

/** A mirror with two runs of `ci`. The second has no bundle, so an index that left it out would give a false OK. */
async function scene() {
  const cwd = temporaryFolder();
  const log = new MemoryLog();
  const { root, manifestHash } = makeBundle(join(cwd, 'runs/kept'), { seed: 1 });
  log.append({ recorder: 'ci', run: 'kept', root, manifest: manifestHash });
  pad(log, 300).append({ recorder: 'ci', run: 'gone', root: 'ab'.repeat(32) });
  const publish = (shown = log, options = {}) => writeFiles(join(cwd, 'mirror'), staticFiles(shown, options));
  publish(pad(log, 300));
  writeFileSync(join(cwd, 'trust.txt'), log.trustText());

  const run = (flags, { recorder = 'ci', env, json = true } = {}) =>
    holdfast(
      ['audit', 'runs', '--recorder', recorder, '--log', 'mirror', ...(json ? ['--json'] : []), ...flags],
      {
        cwd,
        env: { HOLDFAST_TRUST: 'trust.txt', XDG_STATE_HOME: join(cwd, 'state'), ...env },
      },
    );
  const audit = (options, folder = 'index') => run(['--index', folder], options);
  /** Compares an audit with one that has no index, and gives its warnings. */
  const warnings = async (folder) => {
    const [plain, { status, json, stderr }] = await Promise.all([run([]), audit({}, folder)]);
    expect([status, { ...json, indexedEntries: undefined }]).toEqual([plain.status, plain.json]);
    return stderr.split('\n').filter((line) => line.startsWith('holdfast: '));
  };
  const fileIn = (folder) => join(cwd, folder, readdirSync(join(cwd, folder))[0]);
  expect((await audit()).json.summary).toMatchObject({ genuine: 1, missing: 1 });
  return { cwd, log, publish, run, audit, warnings, fileIn, file: fileIn('index') };
}

const saying = (words) => [expect.stringContaining(words)];

it('a repeat reads only what is new, and writes nothing in the mirror', async () => {
  const { cwd, log, publish, run, audit } = await scene();
  log.append({ recorder: 'ci', run: 'new', root: 'cd'.repeat(32) });
  publish(pad(log, 300));
  const { json } = await run([]);
  rmSync(join(cwd, 'mirror/tile/entries/001'));
  const listing = () => readdirSync(join(cwd, 'mirror'), { recursive: true });
  const before = listing();
  const repeat = await audit();
  expect([repeat.status, repeat.json]).toEqual([1, { ...json, indexedEntries: 512 }]);
  const { stdout } = await audit({ json: false });
  expect(stdout).toContain("first 768 entries is your index's word");
  expect(stdout).not.toContain('Read all');
  expect(listing()).toEqual(before);
  expect((await run([])).json.code).toBe('missing_tile');
});

it('rebuilds an index that is cut short, changed or of another version', async () => {
  const { warnings, file } = await scene();
  const whole = readFileSync(file);
  const flipped = (at) => whole.with(at, whole[at] ^ 1);
  // The second record, of the run that is gone, begins with its bundle's number.
  const second = whole.indexOf(Buffer.from([0, 0, 0, 0, 0, 0, 0, 1, 1]), RECORDS_OFFSET + 1);
  const cuts = [0, 30, RECORDS_OFFSET, second].map((length) => whole.subarray(0, length));
  for (const bytes of [...cuts, ...[22, 30, RECORDS_OFFSET - 1, whole.length - 1].map(flipped)]) {
    writeFileSync(file, bytes);
    expect(await warnings()).toEqual(saying('is damaged, or was not made with your key'));
    expect(readFileSync(file)).toEqual(whole);
  }
});

it("believes neither another user's index, nor one of another recorder", async () => {
  const { cwd, audit, warnings, fileIn, file } = await scene();
  await audit({ env: { XDG_STATE_HOME: join(cwd, 'their-state') } }, 'theirs');
  await audit({ recorder: 'nobody' }, 'nobody');
  for (const folder of ['theirs', 'nobody']) {
    writeFileSync(file, readFileSync(fileIn(folder)));
    expect(await warnings()).toEqual(saying('was not made with your key for this log and recorder'));
  }
});

it.each([
  ['rolled back', 0, 3, 'stale_checkpoint'],
  ['forked', 700, 1, 'log_misbehaved'],
])('fails a log that was %s to hide a run, and keeps the index', async (_, added, status, code) => {
  const { log, publish, run, audit, warnings, file } = await scene();
  const before = readFileSync(file);
  publish(pad(log.fork(280), added));
  expect((await run([])).status).toBe(0);
  expect(await audit()).toMatchObject({ status, json: { code }, stderr: saying('left as it is')[0] });
  expect(readFileSync(file)).toEqual(before);
  publish();
  expect(await warnings()).toEqual([]);
});

it.each(['mirror/index', 'runs/index'])('may be kept in %s', async (folder) => {
  const { audit, warnings } = await scene();
  await audit({}, folder);
  expect(await warnings(folder)).toEqual([]);
});

it('gives its verdict where the index cannot be read or saved', async () => {
  const { warnings, file } = await scene();
  expect(await warnings('trust.txt')).toEqual(saying('trust.txt is not a folder'));
  rmSync(file);
  mkdirSync(file);
  expect(await warnings()).toEqual([...saying('cannot use the index'), ...saying('cannot save the index')]);
});

it('writes through no link in the folder', async () => {
  const { cwd, warnings, file } = await scene();
  const target = join(cwd, 'notes.txt');
  writeFileSync(target, 'mine');
  rmSync(file);
  for (const link of [file, `${file}.tmp`]) symlinkSync(target, link);
  await warnings();
  expect(readFileSync(target, 'utf8')).toBe('mine');
  expect(await warnings()).toEqual([]);
});

it('survives a kill at each step of saving', async () => {
  const { cwd, log, publish, audit, warnings } = await scene();
  for (const step of ['1', '2', '3']) {
    publish(pad(log, 300));
    const env = { NODE_OPTIONS: `--require "${KILL_AT_WRITE}"`, KILL_AT: step };
    await expect(audit({ env })).rejects.toMatchObject({ signal: 'SIGKILL' });
    expect(await warnings()).toEqual([]);
    expect(readdirSync(join(cwd, 'index'))).toHaveLength(1);
  }
});

it('lets audits that start together share a new key and folder', async () => {
  const { cwd, run, audit, warnings } = await scene();
  for (const folder of ['state', 'index']) rmSync(join(cwd, folder), { recursive: true });
  const plain = await run([]);
  // A slow one may find the index of a quick one.
  for (const { json } of await Promise.all([audit(), audit(), audit()]))
    expect({ ...json, indexedEntries: undefined }).toEqual(plain.json);
  await warnings();
  expect(await warnings()).toEqual([]);
});

it('refuses a key that others could know', async () => {
  const { cwd, audit } = await scene();
  const refusal = async (words, env) => {
    const { status, json } = await audit({ env });
    expect([status, json.code, json.message]).toEqual([2, 'malformed_key', ...saying(words)]);
  };
  for (const folder of ['mirror', 'runs'])
    await refusal(`lies inside ${folder}`, { XDG_STATE_HOME: join(cwd, folder, 'state') });
  const key = join(cwd, 'state/holdfast/audit-key');
  expect(statSync(key).mode & 0o777).toBe(0o600);
  chmodSync(key, 0o644);
  await refusal('is open to other users');
  writeFileSync(key, '');
  await refusal('is no holdfast/audit-key/v1');
});
