import { BundleError, prefixErrors } from './errors.js';
import type { BundleFiles } from './files.js';
import type { Findings } from './findings.js';
import { canonicalJson } from './json/canonical.js';
import { parseStrictJson } from './json/parse.js';
import { baseName, bundleHash, hashFile, MANIFEST_FILE } from './manifest.js';
import type { RecordParser } from './read-records.js';
import type { Manifest } from './records.js';
import { decodeUtf8, showName } from './text.js';

/** Reads files so that the bytes that are hashed are the bytes that are parsed. */
export class BundleReader {
  readonly #hashes = new Map<string, string>();

  /** With no `manifest`, nothing is hashed. */
  constructor(
    private readonly files: BundleFiles,
    private readonly findings: Findings,
    private readonly manifest?: Manifest,
  ) {}

  async read(path: string): Promise<Uint8Array> {
    const bytes = await this.files.read(path);
    if (this.manifest) this.#checkHash(path, bytes, this.manifest.artifact_hashes);
    return bytes;
  }

  async text(path: string): Promise<string> {
    const bytes = await this.read(path);
    return prefixErrors(showName(path), () => decodeUtf8(bytes));
  }

  async parse<T>(path: string, parse: RecordParser<T>): Promise<T> {
    const text = await this.text(path);
    return prefixErrors(showName(path), () => parse(text, this.findings.quirksOf(path)));
  }

  /** Once every file is read: whatever else the manifest promises. Each fault is reported once. */
  checkRemainingHashes(missing: readonly string[]): void {
    if (!this.manifest) return;
    const faultsSoFar = this.findings.list().some(({ scope }) => scope === 'files');
    const unreachable = Object.keys(this.manifest.artifact_hashes).filter(
      (name) => !this.#hashes.has(name) && !missing.some((path) => baseName(path) === name),
    );
    for (const name of unreachable.slice(0, 10)) {
      this.findings.add(
        'missing_file',
        name,
        `the manifest has a hash for ${showName(name)}, but no path to it`,
      );
    }
    if (!faultsSoFar && bundleHash(this.#hashes) !== this.manifest.bundle_hash) {
      this.findings.add(
        'bundle_hash_mismatch',
        MANIFEST_FILE,
        "the manifest's bundle_hash is not the hash of the files that it names",
      );
    }
  }

  #checkHash(path: string, bytes: Uint8Array, listed: Record<string, string>): void {
    const name = baseName(path);
    const hash = hashFile(bytes);
    this.#hashes.set(name, hash);
    if (!Object.hasOwn(listed, name)) {
      this.findings.add(
        'incomplete_manifest',
        path,
        `the manifest's artifact_hashes has no hash for ${showName(path)}`,
      );
    } else if (listed[name] !== hash) {
      const cause = causeOfChange(bytes, listed[name]!);
      this.findings.add(
        'file_changed',
        path,
        `${showName(path)} differs from its hash in the manifest${cause ? `: ${cause}` : ''}`,
      );
    }
  }
}

const REPAIRS: [cause: string, undo: (text: string) => string][] = [
  ['its line ends were changed from LF to CRLF', (text) => text.replaceAll('\r\n', '\n')],
  ['a byte order mark (BOM) was added', (text) => text.replace(/^\ufeff/, '').replaceAll('\r\n', '\n')],
  ['only the white space or line end at its end was changed', (text) => `${text.trimEnd()}\n`],
  ['its JSON was reformatted, with the same content', (text) => `${canonicalJson(parseStrictJson(text))}\n`],
];

/** Names a harmless change only when undoing it gives back the expected hash. */
export function causeOfChange(bytes: Uint8Array, expectedHash: string): string | undefined {
  try {
    const text = decodeUtf8(bytes);
    return REPAIRS.find(([, undo]) => {
      const original = undo(text);
      return original !== text && hashFile(original) === expectedHash;
    })?.[0];
  } catch (error) {
    if (error instanceof BundleError) return undefined;
    throw error;
  }
}
