import { formatEntry, formatReceipt, isMark, parseEntry } from '#anchor';
import {
  concatBytes,
  consistencySpans,
  cosign,
  ed25519Signer,
  emptyTreeHash,
  formatEntryBundle,
  formatSignatureLine,
  formatTrustFile,
  formatVerifierKey,
  generateSignerKey,
  inclusionSpans,
  KeyType,
  leafHash,
  nodeHash,
  parseSignerKey,
  parseTilePath,
  parseTrustFile,
  sha256,
  signCheckpoint,
  splitPoint,
  TILE_WIDTH,
  tileWidth,
  toBase64,
  toHex,
  utf8,
} from '#tlog';

/** The time of a log's first entry, in Unix milliseconds. Each later one is a second after the last. */
export const FIRST_TIME = Date.UTC(2026, 0, 1);

/** A cosigning key. Its name is also what a trust file calls the witness. */
export const witnessKey = (name) => parseSignerKey(generateSignerKey(name, KeyType.ed25519Cosignature));

/** The same key in every run, which keeps fuzzing repeatable. */
export function fixedKey(name, type = KeyType.ed25519, seed = name) {
  const signer = ed25519Signer(sha256(seed));
  const id = toHex(sha256(concatBytes(utf8(`${name}\n`), Uint8Array.of(type), signer.publicKey))).slice(0, 8);
  return { name, id, type, ...signer };
}

/**
 * A signing log with no server. It enforces no rule, not even one run, one root, so that it can lie.
 * Wherever a method takes `{ size, cosigners }`, the size defaults to the newest, and `cosigners` is a list
 * of `{ key, time }` (Unix seconds) that defaults to all the log's witnesses, just after its last entry.
 */
export class MemoryLog {
  leaves = [];
  time = FIRST_TIME - 1000;
  #latestMarks = new Map();
  #hashes = new Map();

  constructor({ origin = 'log.example/test', key, witnesses = [] } = {}) {
    this.key = key ?? parseSignerKey(generateSignerKey(origin));
    this.origin = this.key.name;
    this.vkey = formatVerifierKey(this.key);
    this.witnesses = witnesses;
  }

  get size() {
    return this.leaves.length;
  }

  /** Adds `time` and `previous` unless the claim brings its own (`previous: undefined` hides a mark). Returns the index. */
  append(claim) {
    const run = `${claim.recorder} ${claim.run}`;
    const entry = { time: this.time + 1000, previous: this.#latestMarks.get(run), ...claim };
    this.time = entry.time;
    if (isMark(entry)) this.#latestMarks.set(run, this.size);
    return this.appendRaw(formatEntry(entry));
  }

  /** Any text or bytes as a leaf. Returns the index. */
  appendRaw(leaf) {
    return this.leaves.push(typeof leaf === 'string' ? utf8(leaf) : leaf) - 1;
  }

  /** A log with the same key and the first `size` entries, free to go another way. */
  fork(size = this.size) {
    const fork = new MemoryLog(this);
    for (const leaf of this.leaves.slice(0, size)) fork.append(parseEntry(leaf));
    return fork;
  }

  entry(index) {
    return parseEntry(this.leaves[index]);
  }

  head(size = this.size) {
    return { size, hash: this.#hashOf({ start: 0, end: size }) };
  }

  /** A signed note. */
  checkpoint({ size = this.size, cosigners = this.witnesses.map((key) => ({ key })) } = {}) {
    const head = this.head(size);
    const cosignatures = cosigners.map(({ key, time = Math.ceil(this.time / 1000) }) =>
      formatSignatureLine(cosign({ origin: this.origin, ...head }, key, time)),
    );
    return signCheckpoint(head, this.key) + cosignatures.join('');
  }

  inclusion(index, size = this.size) {
    return inclusionSpans(index, size).map((span) => this.#hashOf(span));
  }

  consistency(from, to = this.size) {
    return consistencySpans(from, to).map((span) => this.#hashOf(span));
  }

  /** A `Receipt`. */
  receipt(index, options = {}) {
    const inclusion = this.inclusion(index, options.size);
    return { index, entry: this.entry(index), inclusion, checkpoint: this.checkpoint(options) };
  }

  receiptText(index, options = {}) {
    return formatReceipt(this.receipt(index, options));
  }

  /** The JSON that the HTTP API gives for an entry. */
  anchor(index, options = {}) {
    const { entry, inclusion, checkpoint } = this.receipt(index, options);
    const { time, previous: _previous, signature: _signature, ...claim } = entry;
    const proof = { inclusion: inclusion.map((hash) => toBase64(hash)), checkpoint };
    return { index, time: new Date(time).toISOString(), ...claim, entry: formatEntry(entry), ...proof };
  }

  /** The bytes of a tile or entry bundle, by path or as `{ level, index, width }`; undefined if it does not exist yet. */
  tile(path) {
    const { level, index, width } = typeof path === 'string' ? parseTilePath(path) : path;
    if (width > tileWidth(this.size, level === 'entries' ? 0 : level, index)) return undefined;
    const first = index * TILE_WIDTH;
    if (level === 'entries') return formatEntryBundle(this.leaves.slice(first, first + width));
    const leaves = TILE_WIDTH ** level;
    const hashes = Array.from({ length: width }, (_, i) =>
      this.#hashOf({ start: (first + i) * leaves, end: (first + i + 1) * leaves }),
    );
    return concatBytes(...hashes);
  }

  /** A `TileSource` with a cache of its own. */
  tileSource() {
    return { read: async (id) => this.tile(id), cache: new Map() };
  }

  /** A trust file that demands `threshold` of the log's witnesses, by default all. */
  trustText({ url, threshold = this.witnesses.length } = {}) {
    const witnesses = this.witnesses.map((key) => ({ name: key.name, key }));
    const group = { name: 'witnesses', threshold, members: witnesses.map(({ name }) => name) };
    const quorum = threshold > 0 ? { groups: [group], quorum: group.name } : { groups: [], quorum: 'none' };
    return formatTrustFile({ logs: [{ key: this.key, url }], witnesses, ...quorum });
  }

  /** A `TrustFile`. */
  trust(options = {}) {
    return parseTrustFile(this.trustText(options));
  }

  #hashOf({ start, end }) {
    if (end === start) return emptyTreeHash();
    if (end === start + 1) return leafHash(this.leaves[start]);
    const name = `${start}-${end}`;
    if (!this.#hashes.has(name)) {
      const split = splitPoint(start, end);
      this.#hashes.set(
        name,
        nodeHash(this.#hashOf({ start, end: split }), this.#hashOf({ start: split, end })),
      );
    }
    return this.#hashes.get(name);
  }
}
