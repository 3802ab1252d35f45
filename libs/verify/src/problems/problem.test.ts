import { expect, it } from 'vitest';
import { memoryFiles } from '#bundle';
import { unreachableLog } from '../../../../test/support/memory-log-reader.js';
import { edited, OTHER_HASH, scene } from '../../../../test/support/verify-scene.js';
import { checkOptions } from '../options.js';
import { bundleVerdict } from '../verify.js';
import { LIBRARY_WORDING } from './wording.js';

const details = ({ checks }) => checks.flatMap(({ problems }) => problems.map(({ detail }) => detail));

it('a problem carries its facts as fields', async () => {
  const { bundle, seal, receipt, verify } = scene();
  const other = receipt(seal({ run: 'a', root: OTHER_HASH }));
  expect(details(await verify({ receipt: other }))).toMatchObject([
    {
      kind: 'root_mismatch',
      root: bundle.root,
      entry: { index: 0, recorder: 'ci', run: 'a', root: OTHER_HASH },
      source: 'receipt',
      receipt: 'run.tlog-proof',
    },
  ]);
  expect(details(await verify({ receipt: receipt(seal()), recorder: 'cd', expect: OTHER_HASH }))).toEqual([
    { kind: 'unexpected_root', found: bundle.root, expected: OTHER_HASH },
    { kind: 'wrong_recorder', found: 'ci', expected: 'cd' },
  ]);
});

it('a problem in the bundle names its file', async () => {
  const { bundle, seal, verify } = scene();
  seal();
  const changed = edited(bundle.files, 'meta.json', (text) => `${text} `);
  const { checks } = await verify({}, changed);
  expect(checks.flatMap(({ problems }) => problems)).toMatchObject([
    { code: 'file_changed', detail: { kind: 'finding', file: 'meta.json' } },
  ]);
});

it('a proof that fails keeps its own code, and names the evidence', async () => {
  const { seal, receipt, verify } = scene();
  seal({ run: 'a' });
  const { text } = receipt(seal());
  const verdict = await verify({ receipt: { text: text.replace('index 1', 'index 0') } });
  expect(verdict).toMatchObject({ code: 'bad_inclusion_proof', standing: 'against' });
  expect(details(verdict)).toMatchObject([
    { kind: 'not_accepted', evidence: { kind: 'receipt' }, cause: { code: 'bad_inclusion_proof' } },
  ]);
});

it('a problem with another cause carries that too, and survives JSON', async () => {
  const { log, seal, receipt, verify } = scene();
  log.append({ recorder: 'ci', run: 'a', events: 0, root: OTHER_HASH });
  const verdict = await verify({ receipt: receipt(seal({ run: 'a' })), log: unreachableLog });
  expect(details(JSON.parse(JSON.stringify(verdict)))).toMatchObject([
    { kind: 'marks_not_fetched', cause: { code: 'log_unreachable', standing: 'could_not_tell' } },
  ]);
});

it('what a pass left unchecked has its facts as fields', async () => {
  const { bundle, seal, verify } = scene();
  seal();
  const files = new Map([...bundle.files, ['extra.txt', new Uint8Array()]]);
  expect((await verify({}, files)).unchecked).toEqual([
    { name: 'unlisted', count: 1, message: 'nothing covers 1 unlisted file' },
  ]);
});

it("a front end's wording changes the message, and nothing else", async () => {
  const { bundle, log, verify } = scene();
  const wording = {
    ...LIBRARY_WORDING,
    notAsked: { ...LIBRARY_WORDING.notAsked, offline: 'the cable is out' },
    next: { ...LIBRARY_WORDING.next, giveReceiptOrGoOnline: 'plug it in' },
  };
  const options = checkOptions({ trust: log.trust(), offline: true }, 'bundle', wording);
  const [own, usual] = [
    await bundleVerdict(memoryFiles(bundle.files), options),
    await verify({ offline: true }),
  ];
  expect(own.message).toBe('there is no receipt, and the cable is out; plug it in');
  expect(usual.message).toBe(
    'there is no receipt, and `offline` forbids asking the log; give `receipt`, or drop `offline`',
  );
  const facts = (verdict) =>
    JSON.stringify(verdict, (name, value) => (name === 'message' ? undefined : value));
  expect(facts(own)).toBe(facts(usual));
});
