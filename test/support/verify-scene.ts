import { signStatement } from '#anchor';
import { memoryFiles } from '#bundle';
import { generateSignerKey, parseSignerKey, toBase64, utf8 } from '#tlog';
import { verifyBundle } from '#verify';
import { buildBundle } from './make-bundle.js';
import { readerOf } from './memory-log-reader.js';
import { MemoryLog } from './memory-log.js';

export const OTHER_HASH = 'ab'.repeat(32);

/** A bundle, an empty log in memory, and short ways to seal the one in the other and verify it. */
export function scene({ bundle: bundleOptions = {}, ...logOptions } = {}) {
  const log = new MemoryLog(logOptions);
  const bundle = buildBundle(bundleOptions);
  const reader = readerOf(log);
  const append = (claim, key) =>
    log.append({ ...claim, signature: key && signStatement(log.origin, claim, key) });
  return {
    log,
    bundle,
    reader,
    append,
    seal: (claim = {}, key) =>
      append({ recorder: 'ci', root: bundle.root, manifest: bundle.manifestHash, ...claim }, key),
    receipt: (index, proof = {}) => ({ text: log.receiptText(index, proof), name: 'run.tlog-proof' }),
    verify: (options = {}, files = bundle.files) =>
      verifyBundle(memoryFiles(files), { trust: log.trust(), log: reader, ...options }),
  };
}

/** A copy of a bundle's files in which `change` has rewritten the text of those named. */
export function edited(files, names, change) {
  const rewrite = (bytes = new Uint8Array()) => utf8(change(new TextDecoder().decode(bytes)));
  return new Map([...files, ...[names].flat().map((name) => [name, rewrite(files.get(name))])]);
}

export function recorderKey() {
  const key = parseSignerKey(generateSignerKey('ci'));
  return { key, publicKey: toBase64(key.publicKey) };
}

export const statuses = ({ checks }) => Object.fromEntries(checks.map(({ name, status }) => [name, status]));
