import { missingFile } from './files.js';
import type { QuirkListener } from './shape.js';
import { showName } from './text.js';

const SCOPES = {
  root_mismatch: 'run',
  recorder_step_mismatch: 'run',
  decoy_file: 'run',
  name_clash: 'run',
  unhashed_member: 'run',
  unusual_spelling: 'run',
  policy_digest_mismatch: 'run',
  mode_mismatch: 'run',
  unsupported_schema: 'run',
  bad_opening: 'values',
  file_changed: 'files',
  missing_file: 'files',
  incomplete_manifest: 'files',
  bundle_hash_mismatch: 'files',
  unlisted_file: 'note',
} as const;

export type FindingCode = keyof typeof SCOPES;

export interface Finding {
  readonly code: FindingCode;
  /**
   * `run`: the bundle fails, because it contradicts itself or contains text that the root does not cover.
   * `values`: it fails, because the opening of a hidden value is false, though the run may be intact.
   * `files`: it fails its manifest, though the run may be intact; `rootOnly` skips these.
   * `note`: worth reporting, and no failure.
   */
  readonly scope: 'run' | 'values' | 'files' | 'note';
  /** As it is in the bundle: escape it before printing. */
  readonly file?: string;
  /** A sentence without its full stop, safe to print. */
  readonly message: string;
}

const BY_SEVERITY = Object.keys(SCOPES);
const QUIRKS_PER_FILE = 10;

export class Findings {
  readonly #all: Finding[] = [];

  add(code: FindingCode, file: string, message: string): void {
    this.#all.push({ code, scope: SCOPES[code], file, message });
  }

  missing(file: string): void {
    this.add('missing_file', file, missingFile(file).message);
  }

  /** One fails the bundle, so a file with a million of them need not list them all. */
  quirksOf(file: string): QuirkListener {
    let count = 0;
    return (quirk, description) => {
      if (++count > QUIRKS_PER_FILE) return;
      const why =
        quirk === 'unhashed_member'
          ? 'the root does not cover and Cogitator never writes'
          : 'Cogitator never writes';
      this.add(quirk, file, `${showName(file)}: ${description}, which ${why}`);
    };
  }

  /** The most severe first. */
  list(): Finding[] {
    return this.#all.toSorted((a, b) => BY_SEVERITY.indexOf(a.code) - BY_SEVERITY.indexOf(b.code));
  }
}
