// Reads all that lies under the given paths, and changes nothing: which runs have values to erase, and where else
// the same may be. Whatever is not read is reported, since silence here would be a false OK.
import { existsSync, lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, relative, resolve, sep } from 'node:path';
import { PENDING_NAME_FILE } from '#anchor';
import {
  BundleError,
  DETAILS_FILE,
  inspectBundle,
  isZipName,
  JOURNAL_FILE,
  MAX_FILE_BYTES,
  MAX_ZIP_DEPTH,
  readZip,
  requirePath,
  searchFolder,
  type BundleFiles,
  type Folder,
  type Inspection,
  type Place,
  type ZipUsage,
} from '#bundle';
import { DiskFolder, isFolder } from '#bundle/node';
import { contentsOf, isProofName, isZip, sealOf, type BesideFinder } from '#verify';
import { plainErasureIn, storedErasures } from './erasure-bundle.js';
import { FileSearch } from './file-search.js';
import type { EraseReport, EraseRequest, Remainder } from './request.js';
import { isLeftover, isLock } from './run-lock.js';
import { AmbiguousTexts, leftByWholeWords, selects, selectValues, UnusedSelectors } from './select-values.js';

/** What a file manager leaves in folders. */
const DESKTOP_FILE = /(?:^|\/)(?:\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini)$/;
/** By its name, saved openings or a journal. */
const VALUES_FILE = /\.jsonl\b/i;
/** The spans that a collector has not yet made into a run. */
const SPOOL_FILE = /(?:^|\/)\.collector\/traces-v1\/open\/[^/]+$/;
/** Its keys: random bytes, which nobody should be told to delete. */
const COLLECTOR_SECRET = /(?:^|\/)\.collector\/(?:runs-v1\/secret|traces-v1\/open\/[^/]+\.key)$/;

export interface SelectedRun {
  readonly folder: Folder;
  readonly root: string;
  /** How much was read to inspect it. */
  readonly bytes: number;
}

export class Survey {
  /** The runs on disk that have selected values. */
  readonly selected: SelectedRun[] = [];
  /** Those that have none, and in which a killed process has left files. */
  readonly untidy: Folder[] = [];
  readonly remains: Remainder[] = [];
  readonly left: EraseReport['left'][number][] = [];
  readonly earlier: EraseReport['earlier'][number][] = [];
  readonly unused: UnusedSelectors;
  readonly ambiguous: AmbiguousTexts;
  /** The texts that no value has had yet, by their numbers. A finished erase leaves just that, so it is no error. */
  readonly unmatched: Map<number, string>;
  readonly search?: FileSearch;
  runs = 0;
  readonly #seen = new Set<string>();

  constructor(
    private readonly request: EraseRequest,
    private readonly finder: BesideFinder,
  ) {
    const { calls, tools, matches = [] } = request;
    this.unmatched = new Map(matches.map((text, i) => [i + 1, text]));
    this.unused = new UnusedSelectors({ calls, tools });
    this.ambiguous = new AmbiguousTexts(request);
    if (matches.length > 0) this.search = new FileSearch(matches, request.wholeWords);
  }

  async add(path: string): Promise<void> {
    if (isFolder(path)) return this.inFolder(new DiskFolder(path));
    const file = { parent: new DiskFolder(dirname(path)), name: basename(path) };
    return (await isZip(file)) ? this.inZip(file, newUsage(), 1) : this.inFile(file, true);
  }

  note(path: string, kind: Remainder['kind'], isCertain = true, detail?: string): void {
    const key = `${kind} ${resolve(path)}`;
    if (!this.#seen.has(key)) this.remains.push({ path, kind, isCertain, detail });
    this.#seen.add(key);
  }

  private async inFolder(top: Folder, usage?: ZipUsage, depth = 0): Promise<void> {
    const files: Place[] = [];
    const unsealed = new Map<string, boolean>();
    const bundles = searchFolder(top, {
      onUnsealed: (path) => unsealed.set(path, false),
      onUnreadableState: (path) => this.note(path, 'file', false, 'it cannot be read'),
      onFile: (parent, name) => files.push({ parent, name }),
    });
    // Of a bundle and a link to it, such as "latest", the bundle's own name is the lasting one.
    for (const folder of bundles.toSorted((a, b) => Number(isLink(a)) - Number(isLink(b))))
      await this.inBundle(folder).catch((error: unknown) => this.noteFailure(folder, error));
    for (const file of files) {
      const { parent, name } = file;
      if (isZipName(name)) await this.inZip(file, usage ?? newUsage(), depth + 1);
      else if (!unsealed.has(parent.path)) await this.inFile(file, VALUES_FILE.test(name));
      else if ((await this.searchFile(() => parent.read(name, MAX_FILE_BYTES))) === true)
        unsealed.set(parent.path, true);
    }
    for (const path of new Set([
      ...bundles.map(({ path }) => dirname(path)),
      ...files.map(({ parent }) => parent.path),
    ]))
      if (this.search?.inText(relative(top.path, path))) this.note(path, 'name');
    for (const [path, isCertain] of unsealed) this.note(path, 'unsealed', isCertain);
  }

  private async inZip(zip: Place, usage: ZipUsage, depth: number): Promise<void> {
    const path = zip.parent.pathOf(zip.name);
    if (depth > MAX_ZIP_DEPTH) return this.note(path, 'file', false, 'it lies in too many zips');
    try {
      await this.inFolder(await readZip(zip, usage, () => true), usage, depth);
    } catch (error) {
      if (!(error instanceof BundleError)) throw error;
      this.note(path, 'file', false, error.message);
    }
  }

  private async inFile({ parent, name }: Place, mayHoldValues: boolean): Promise<void> {
    const path = parent.pathOf(name);
    const spelled = path.replaceAll(sep, '/');
    if (isProofName(name) || isLock(name) || COLLECTOR_SECRET.test(spelled)) return;
    const read: Read = () => parent.read(name, MAX_FILE_BYTES);
    if (SPOOL_FILE.test(spelled)) this.note(path, 'unsealed', (await this.searchFile(read)) === true);
    else await this.noteFile(path, read, mayHoldValues);
  }

  private async inBundle(folder: Folder): Promise<void> {
    const { path, isOnDisk } = folder;
    const real = isOnDisk ? realpathSync(path) : resolve(path);
    if (this.#seen.has(real)) return;
    this.#seen.add(real);

    const files = folder.files();
    let bytes = 0;
    const read: BundleFiles['read'] = async (...args) => {
      const content = await files.read(...args);
      bytes += content.length;
      return content;
    };
    const bundle = await inspectBundle({ ...files, read }, { records: true });
    if (!bundle.intact) return this.note(path, 'failed', false, bundle.findings[0]!.message);
    const erasure = plainErasureIn(bundle);
    if (erasure && this.search?.inText(erasure.reason)) this.note(path, 'erasure_reason');
    const hasValues = !erasure && (await this.inRun(folder, files, bundle));

    const unlisted = bundle.findings.flatMap(({ code, file }) => (code === 'unlisted_file' ? file! : []));
    const leftovers = isOnDisk && bundle.hidden ? unlisted.filter(isLeftover) : [];
    if (isOnDisk && hasValues) this.selected.push({ folder, root: bundle.root, bytes });
    else if (leftovers.length > 0) this.untidy.push(folder);
    for (const name of unlisted) {
      if (leftovers.includes(name) || isLock(name) || isProofName(name)) continue;
      const read = async (): Promise<Uint8Array> => files.read(await requirePath(files, name));
      // A hidden run's journal has commitments in place of values.
      await this.noteFile(
        folder.pathOf(name),
        read,
        hasValues && ![PENDING_NAME_FILE, JOURNAL_FILE].includes(name),
      );
    }
  }

  /** Returns whether any hidden value is selected. */
  private async inRun(folder: Folder, files: BundleFiles, bundle: Inspection): Promise<boolean> {
    const { path } = folder;
    const selected = await selectValues(files, bundle, this.request);
    const { activity, items, plain, digests } = selected;
    this.runs++;
    this.unused.see(selected);
    this.ambiguous.see(path, selected);
    const left = leftByWholeWords(selected, this.request);
    if (left.length > 0) this.left.push({ bundle: path, items: left });
    for (const [number, text] of this.unmatched)
      if (selects(selected, { matches: [text], wholeWords: this.request.wholeWords }))
        this.unmatched.delete(number);
    const shown = items
      .flatMap(contentsOf)
      .flatMap(([, content]) => (content.state === 'shown' ? content : []));
    if (shown.some(({ digest }) => digest === undefined)) this.note(path, 'not_hidden');
    if (!folder.isOnDisk && shown.some(({ digest }) => digest !== undefined)) this.note(path, 'zip');
    for (const { place } of plain) if (place !== 'value') this.note(path, place);
    if (this.search) {
      const found = (await this.finder.find([{ folder }])).bundles[0]!;
      for (const { given, reason, digests: named } of await storedErasures(found, bundle.root)) {
        if (this.search.inText(reason)) this.note(given.path, 'erasure_reason');
        if (reason === this.request.reason && !named.some((digest) => bundle.records!.openings?.has(digest)))
          this.earlier.push({ bundle: given.path, values: named.length });
      }
      const names = [found.segments.at(-1), found.receipt && sealOf(found.receipt)?.run];
      if (names.some((name) => name && this.search!.inText(name))) this.note(path, 'name');
      if (await this.inMetadata(files, bundle, activity.detailsUnreadable)) this.note(path, 'metadata');
    }
    return digests.size > 0;
  }

  /** What the manifest lists, and the run's activity does not show. */
  private async inMetadata(
    files: BundleFiles,
    { records }: Inspection,
    withDetails = false,
  ): Promise<boolean> {
    const { meta, manifest } = records!;
    if (this.search!.inStrings([{ ...meta.provenance, created_at: '' }, manifest?.replay_source]))
      return true;
    const extra = manifest?.nix_provenance_json;
    for (const name of [manifest?.drift_report_json, (withDetails || extra !== DETAILS_FILE) && extra])
      if (name && this.search!.inRecord(await files.read(await requirePath(files, name)))) return true;
    return false;
  }

  private async noteFile(path: string, read: Read, mayHoldValues: boolean): Promise<void> {
    const found = await this.searchFile(read);
    if (found === true || this.search?.inText(basename(path))) this.note(path, 'file');
    else if (DESKTOP_FILE.test(path)) return;
    else if (found !== false) this.note(path, 'file', false, found);
    // What is selected by number or by tool cannot be looked for in a file that is no bundle.
    else if (mayHoldValues && !this.search) this.note(path, 'file', false, 'it may copy the values');
  }

  /** A string says why it cannot be told. */
  private async searchFile(read: Read): Promise<boolean | string> {
    try {
      const bytes = this.search && (await read());
      return bytes === undefined ? false : (this.search!.inFile(bytes) ?? 'it is not text');
    } catch (error) {
      if (!(error instanceof BundleError)) throw error;
      return error.message;
    }
  }

  private noteFailure({ path, isOnDisk }: Folder, error: unknown): void {
    // Another erase may have taken back an erasure that the log refused.
    if (isOnDisk && !existsSync(path)) return;
    if (!(error instanceof BundleError)) throw error;
    this.note(path, 'failed', false, error.message);
  }
}

type Read = () => Promise<Uint8Array | undefined>;

function newUsage(): ZipUsage {
  return { entries: 0, bytes: 0, innerBytes: 0 };
}

export function isLink({ path, isOnDisk }: Folder): boolean {
  return isOnDisk && lstatSync(resolve(path), { throwIfNoEntry: false })?.isSymbolicLink() === true;
}
