import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { verifyReceipt } from '#anchor';
import { inspectBundle, memoryFiles, OPENINGS_FILE } from '#bundle';
import { gatherMarkProofs } from '#verify';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { erasureBundle, hiddenBundle } from '../../support/hidden-scene.js';
import { staticFiles, writeFiles } from '../../support/log-files.js';
import { readerOf } from '../../support/memory-log-reader.js';
import { MemoryLog } from '../../support/memory-log.js';
import { edited, OTHER_HASH } from '../../support/verify-scene.js';

const RUN = hiddenBundle();

/** A folder `runs`, with the log's trust file and a mirror of it beside. */
function evidence() {
  const cwd = temporaryFolder();
  const log = new MemoryLog();
  const write = (path, text) => writeFileSync(join(cwd, path), text);
  write('trust', log.trustText());
  const put = (name, { files }) => writeFiles(join(cwd, 'runs', name), files);
  const seal = (name, bundle) => {
    const index = log.append({
      recorder: 'ci',
      run: `refund/${name}`,
      root: bundle.root,
      manifest: bundle.manifestHash,
    });
    put(name, bundle);
    write(`runs/${name}.tlog-proof`, log.receiptText(index));
    writeFiles(join(cwd, 'mirror'), staticFiles(log));
    return verifyReceipt(log.receipt(index), log.trust());
  };
  const run = (...args) => holdfast([...args, '--trust', 'trust'], { cwd });
  return {
    log,
    put,
    seal,
    write,
    remove: (path) => rmSync(join(cwd, path), { recursive: true }),
    verify: (...flags) => run('verify', 'runs/a', ...flags),
    audit: (...flags) => run('audit', 'runs', '--recorder', 'ci', '--log', 'mirror', ...flags),
  };
}

const firstLine = ({ stdout }) => stdout.split('\n')[0];

describe('marks offline', () => {
  async function marked(root) {
    const scene = evidence();
    const { log } = scene;
    const { stateAt } = await inspectBundle(memoryFiles(RUN.files));
    log.append({ recorder: 'ci', run: 'refund/a', events: 2, root: root ?? stateAt(2) });
    const proofs = await gatherMarkProofs(scene.seal('a', RUN), readerOf(log), log.trust());
    return { ...scene, proofs, save: (text) => scene.write('runs/a.tlog-proof-marks', text) };
  }

  it('are checked from the file beside the bundle, and from nothing less', async () => {
    const { proofs, save, verify } = await marked(undefined);
    expect(firstLine(await verify('--offline'))).toContain('but its marks were not checked');
    expect(await verify('--offline', '--require-marks')).toMatchObject({ status: 3 });

    save(proofs);
    expect(await verify('--offline', '--require-marks', '--json')).toMatchObject({
      status: 0,
      json: { marks: { checked: true, count: 1 }, unchecked: [] },
    });
    expect((await verify('--log', 'mirror', '--json')).json.unchecked).toMatchObject([{ name: 'log' }]);

    save(proofs.slice(0, -20));
    expect(await verify('--offline')).toMatchObject({ status: 3 });
    expect(await verify('--log', 'mirror', '--require-marks')).toMatchObject({ status: 0 });
  });

  it('fail a run that was rewritten', async () => {
    const { proofs, save, verify } = await marked(OTHER_HASH);
    save(proofs);
    expect(await verify('--offline', '--json')).toMatchObject({
      status: 1,
      json: { code: 'mark_off_chain' },
    });
  });
});

it('tells withheld values from erased ones, in verify and audit alike', async () => {
  const { put, seal, remove, verify, audit } = evidence();
  seal('a', RUN.without(0, 1));
  expect(firstLine(await verify())).toMatch(/^OK .*, but 2 of 4 hidden values are withheld$/);
  expect(await verify('--require-values')).toMatchObject({ status: 1 });
  expect(await audit('--allow-erased')).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('1 withheld'),
  });

  seal('a.erasure-1', erasureBundle(RUN, [0, 1], 'request\u001b[2J 17'));
  const erased = await verify('--require-values', '--offline');
  expect(erased.status).toBe(0);
  expect(firstLine(erased)).toMatch(/, but 2 of 4 hidden values are erased$/);
  expect(erased.stdout).toContain('for the reason "request\\u001b[2J 17"');
  expect(await audit('--json')).toMatchObject({
    status: 1,
    json: { summary: { erased: 1, withheld: 0, genuine: 1 } },
  });
  expect(await audit('--allow-erased')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('OK  1 erased, 1 genuine, but values of 1 run are erased'),
  });

  remove('runs/a.erasure-1');
  expect((await verify('--json')).json.values).toEqual({ shown: 2, withheld: 2, erased: 0 });
  expect((await audit('--allow-erased', '--json')).json.summary).toMatchObject({ withheld: 1, missing: 1 });

  put('a', { files: edited(RUN.files, OPENINGS_FILE, (text) => text.replace('Ada', 'Eve')) });
  expect(await verify('--json')).toMatchObject({ status: 1, json: { code: 'bad_opening' } });
});

it('explains a Windows checkout once, with the next step', async () => {
  const { put, seal, write, verify, log } = evidence();
  const crlf = (text) => text.replaceAll('\n', '\r\n');
  seal('a', RUN);
  put('a', { files: edited(RUN.files, [...RUN.files.keys()], crlf) });
  write('runs/a.tlog-proof', crlf(log.receiptText(0)));
  const { status, stdout } = await verify();
  expect(status).toBe(1);
  expect(stdout.match(/line ends/g)).toHaveLength(1);
  expect(stdout).toContain('.gitattributes');
  expect(await verify('--root-only', '--require-values')).toMatchObject({ status: 0 });
});

it('explains a run that is typed with its recorder in front', async () => {
  const { seal, verify } = evidence();
  seal('a', RUN);
  expect(await verify('--offline', '--recorder', 'ci', '--run', 'ci/refund/a')).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('give it as refund/a'),
  });
  expect(await verify('--run', 'ci/refund/a')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('if ci is the recorder'),
  });
});
