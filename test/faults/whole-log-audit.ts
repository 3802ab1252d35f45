// Holds all that a log serves against all that it ever said. It shares no code with the log.
import { createPublicKey, verify } from 'node:crypto';
import { expect } from 'vitest';
import { proofText, referenceTree } from '../support/rfc6962.js';

/** What clients were told. */
export class Ledger {
  /** Each has `claim`, `status` and `anchor`. A 409 counts, since it carries a proof of the original. */
  acknowledgements = [];
  checkpoints = new Set();

  /** `result` is the body of a POST's reply, or one result of a batch along with the batch's checkpoint. */
  record(claim, status, result, checkpoint) {
    if (![200, 201, 409].includes(status)) return;
    const anchor = { checkpoint, ...(status === 409 ? result.anchor : result) };
    this.acknowledgements.push({ claim, status, anchor });
    this.checkpoints.add(anchor.checkpoint);
  }
}

/** Reads the whole log at `url` from its tiles, and returns its entries. `vkey` is the log's verifier key. */
export async function expectWholeLogHolds(url, vkey, ledger) {
  const open = checkpointOpener(vkey);
  const newest = (await get(`${url}/checkpoint/latest`)).toString();
  const { size } = open(newest);
  const texts = await readEntries(url, size);
  const tree = referenceTree((index) => texts[index]);
  await expectHashTiles(url, tree, size);

  const sizes = new Map();
  for (const note of [newest, ...ledger.checkpoints]) {
    const head = open(note);
    expect(head.size, 'a released checkpoint lies beyond the log').toBeLessThanOrEqual(size);
    expect(head.hash, `the log forked at or below ${head.size}`).toBe(proofText([tree.head(head.size).hash]));
    sizes.set(note, head.size);
  }

  const entries = texts.map(fieldsOf);
  expect(brokenRules(entries)).toEqual([]);

  const created = new Set();
  const faults = ledger.acknowledgements.flatMap(({ claim, status, anchor }) => {
    const { index } = anchor;
    if (texts[index] !== anchor.entry) return `entry ${index} was lost`;
    if (status === 201 && created.has(index)) return `entry ${index} was called new twice`;
    if (status === 201) created.add(index);
    if (!answers(entries[index], claim, status))
      return `entry ${index} is no ${status} to ${JSON.stringify(claim)}`;
    const proof = proofText(anchor.inclusion.map((hash) => Buffer.from(hash, 'base64')));
    const covered = sizes.get(anchor.checkpoint);
    return index < covered && proof === proofText(tree.inclusion(index, covered))
      ? []
      : `entry ${index} came with a false proof`;
  });
  expect(faults.length, faults.slice(0, 5).join('; ')).toBe(0);
  return entries;
}

function brokenRules(entries) {
  const faults = [];
  const slots = new Set();
  const latestMarks = new Map();
  entries.forEach(({ time, previous, recorder, run, events, root, manifest }, index) => {
    const slot =
      run === undefined ? `${recorder}\n${root}\n${manifest}` : `${recorder} ${run} ${events ?? 'sealed'}`;
    if (slots.has(slot)) faults.push(`entry ${index} fills its slot again`);
    if (slots.has(`${recorder} ${run} sealed`) && run !== undefined)
      faults.push(`entry ${index} follows its run's seal`);
    slots.add(slot);
    const chain = run && `${recorder} ${run}`;
    if (previous !== latestMarks.get(chain)) faults.push(`entry ${index} has previous ${previous}`);
    if (events !== undefined) latestMarks.set(chain, index);
    if (time < entries[index - 1]?.time) faults.push(`entry ${index} goes back in time`);
  });
  return faults;
}

function answers(entry, claim, status) {
  const same = (...names) => names.every((name) => entry[name] === claim[name]);
  if (status !== 409) return same('run', 'events', 'root', 'manifest');
  return same('run') && (same('events') ? !same('root', 'manifest') : entry.events === undefined);
}

function fieldsOf(text) {
  const lines = text.trimEnd().split('\n').slice(1);
  const fields = Object.fromEntries(lines.map((line) => line.split(' ')));
  for (const name of ['time', 'previous', 'events']) if (name in fields) fields[name] = Number(fields[name]);
  return fields;
}

function checkpointOpener(vkey) {
  const [, origin, encoded] = /^([^+]+)\+[0-9a-f]{8}\+(.+)$/.exec(vkey);
  const x = Buffer.from(encoded, 'base64').subarray(1).toString('base64url');
  const key = createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x } });
  return (note) => {
    const [body, signatures] = note.split('\n\n');
    const line = signatures.split('\n').find((candidate) => candidate.startsWith(`— ${origin} `));
    const signature = Buffer.from(line.split(' ')[2], 'base64').subarray(4);
    expect(verify(null, Buffer.from(`${body}\n`), key, signature), note).toBe(true);
    const [, size, hash] = body.split('\n');
    return { size: Number(size), hash };
  };
}

async function readEntries(url, size) {
  const texts = [];
  for (const { path } of tilesOver(size)) {
    const bundle = await get(`${url}/tile/entries/${path}`);
    for (let at = 0; at < bundle.length; at += 2 + bundle.readUInt16BE(at))
      texts.push(bundle.toString('latin1', at + 2, at + 2 + bundle.readUInt16BE(at)));
  }
  expect(texts.length).toBe(size);
  return texts;
}

async function expectHashTiles(url, tree, size) {
  for (let level = 0; size >= 256 ** level; level++) {
    for (const { path, index, width } of tilesOver(Math.floor(size / 256 ** level))) {
      const served = await get(`${url}/tile/${level}/${path}`);
      expect(served.equals(tree.tile({ level, index, width })), `tile/${level}/${path}`).toBe(true);
    }
  }
}

function tilesOver(count) {
  return Array.from({ length: Math.ceil(count / 256) }, (_, index) => {
    const width = Math.min(256, count - index * 256);
    const digits = String(index);
    const groups = digits.padStart(Math.ceil(digits.length / 3) * 3, '0').replace(/(\d{3})(?=\d)/g, 'x$1/');
    return { index, width, path: width === 256 ? groups : `${groups}.p/${width}` };
  });
}

async function get(url) {
  const response = await fetch(url);
  const body = Buffer.from(await response.arrayBuffer());
  if (response.status !== 200) throw new Error(`${url} gave ${response.status}: ${body.toString()}`);
  return body;
}
