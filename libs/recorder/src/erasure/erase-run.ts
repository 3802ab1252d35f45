// Erases from one run: verify it, log the erasure, see that it counts, and only then destroy the openings.
import { existsSync, realpathSync, statSync, type BigIntStats } from 'node:fs';
import { isAbsolute, join, relative, resolve } from 'node:path';
import {
  baseName,
  erasureName,
  inspectBundle,
  OPENINGS_FILE,
  parseErasureName,
  requirePath,
  type Folder,
  type Inspection,
} from '#bundle';
import { DiskFolder } from '#bundle/node';
import {
  bundleReading,
  decisiveProblems,
  itemName,
  type BesideFinder,
  type CountedErasure,
  type FoundBundle,
} from '#verify';
import { UnverifiedError } from '../anchoring/unverified.js';
import { formatErasure, storedErasures } from './erasure-bundle.js';
import { ErasureFolders, numberOf, type ErasureLog, type RunSeal } from './erasure-log.js';
import { replaceOpenings } from './openings-file.js';
import { ErasureError, type ErasedRun, type EraseRequest } from './request.js';
import { withRunLock } from './run-lock.js';
import { byPartOfWord, selectValues } from './select-values.js';
import { isLink } from './survey.js';

export interface RunOutcome extends ErasedRun {
  /** The run's name in the log. */
  readonly run?: string;
  /** The file that had the destroyed openings. */
  readonly replaced?: BigIntStats;
  readonly needsLog: boolean;
}

interface Reading {
  readonly found: FoundBundle;
  readonly bundle: Inspection;
  /** Absent for a run that was never logged. */
  readonly seal?: RunSeal;
  readonly counting: readonly CountedErasure[];
}

export function eraseRun(
  folder: Folder,
  request: EraseRequest,
  log: ErasureLog,
  finder: BesideFinder,
): Promise<RunOutcome> {
  const eraser = new RunEraser(folder, request, log, finder);
  return request.dryRun ? eraser.erase() : withRunLock(folder.path, (staging) => eraser.erase(staging));
}

class RunEraser {
  readonly #elsewhere: string[] = [];

  constructor(
    private readonly folder: Folder,
    private readonly request: EraseRequest,
    private readonly log: ErasureLog,
    private readonly finder: BesideFinder,
  ) {}

  /** Without `staging` it changes nothing. */
  async erase(staging?: string): Promise<RunOutcome> {
    // Read again, since another erase may have come first.
    const reading = await this.read();
    const { found, bundle, seal } = reading;
    const selected = await selectValues(found.open(), bundle, this.request);
    const { items, digests } = selected;
    const openings = [...bundle.records!.openings!.values()];
    const kept = openings.filter(({ digest }) => !digests.has(digest));
    const destroyed = openings.length - kept.length;
    const file = destroyed > 0 ? await openingsPath(reading) : undefined;

    const erasures = staging === undefined ? [] : await this.record(reading, digests, staging);
    const replaced = file === undefined ? undefined : statSync(file, { bigint: true });
    if (file !== undefined && staging !== undefined) replaceOpenings(file, kept, staging);
    return {
      bundle: found.path,
      root: bundle.root,
      run: seal?.run,
      items: items.map(itemName),
      partOfWord: byPartOfWord(selected, this.request),
      destroyed,
      alreadyGone: digests.size - destroyed,
      erasures,
      erasuresElsewhere: this.#elsewhere,
      replaced,
      needsLog: this.needsLog(reading, digests),
    };
  }

  private needsLog({ found, seal, counting }: Reading, digests: ReadonlySet<string>): boolean {
    const { verify, unanchored } = this.request;
    if (verify === undefined) return found.receipt !== undefined || !unanchored;
    const named = new Set(counting.flatMap((erasure) => erasure.digests));
    return seal !== undefined && [...digests].some((digest) => !named.has(digest));
  }

  /** The finder's listing is from the start, so erasures that were made since are looked for by their numbers. */
  private async find(made?: string): Promise<FoundBundle> {
    const found = (await this.finder.find([{ folder: this.folder }])).bundles[0]!;
    const listed = found.erasures ?? [];
    const base = this.erasureBase(found);
    const numbers = new Set(made === undefined ? [] : [numberOf(made)]);
    for (let n = 1; existsSync(erasureName(base, n)); n++) numbers.add(n);
    for (const { path } of listed) numbers.delete(numberOf(path));
    const since = [...numbers].map((n) => ({ folder: new DiskFolder(erasureName(base, n)) }));
    return { ...found, erasures: [...listed, ...(await this.finder.find(since)).bundles] };
  }

  private async read(made?: string): Promise<Reading> {
    const { verify, unanchored, dryRun } = this.request;
    const found = await this.find(made);
    const { receipt, markProofs, erasures } = found;
    if (verify === undefined) {
      if (!dryRun && receipt !== undefined)
        throw new ErasureError(
          'no_trust_file',
          'it has a receipt, so its erasure must be logged, and there is no trust file',
        );
      if (!dryRun && !unanchored)
        throw new ErasureError('not_anchored', 'it has no receipt, and there is no trust file');
      return { found, bundle: intact(await inspectBundle(found.open(), { records: true })), counting: [] };
    }

    const reading = await bundleReading(found.open(), { ...verify, receipt, markProofs, erasures });
    const { verdict, bundle } = reading;
    if (verdict.ok) {
      const seal = { origin: verdict.origin!, recorder: verdict.recorder!, run: verdict.run };
      return { found, bundle: bundle!, seal, counting: reading.erasures };
    }
    if (verdict.code !== 'not_anchored') throw new UnverifiedError(decisiveProblems(verdict.checks)[0]!);
    if (!unanchored)
      throw new ErasureError('not_anchored', 'it has no receipt, and the log has no seal of it');
    return { found, bundle: intact(bundle!), counting: [] };
  }

  /** Returns once an erasure that counts names each digest, or in a run that was never logged, any erasure. */
  private async record(
    reading: Reading,
    digests: ReadonlySet<string>,
    staging: string,
  ): Promise<ErasedRun['erasures']> {
    const { found, bundle, seal, counting } = reading;
    const folders = new ErasureFolders(this.erasureBase(found), staging, this.request.receipts);
    const stored = await storedErasures(found, bundle.root);
    const before = seal
      ? counting
      : stored.map(({ given: { path }, digests }) => ({ path, digests, index: undefined }));
    const earlier = before.filter((erasure) => erasure.digests.some((digest) => digests.has(digest)));
    const erasures = earlier.map(({ path, index }) => ({ bundle: path, index, created: false }));

    const unreceipted = stored.filter(({ given }) => given.receipt === undefined);
    for (const { path, index } of counting) {
      const receipt =
        unreceipted.some(({ given }) => given.path === path) && (await this.log.receiptOf(index, seal!));
      if (receipt) folders.saveReceipt(path, receipt);
    }
    const named = new Set(earlier.flatMap((erasure) => erasure.digests));
    const unnamed = [...digests].filter((digest) => !named.has(digest));
    if (unnamed.length === 0) return erasures;
    const erasure = formatErasure({ root: bundle.root, digests: unnamed, reason: this.request.reason });
    if (seal === undefined) return [...erasures, { bundle: folders.write(erasure), created: true }];

    // Anyone who can write here could have left one, so only the erasure that is asked for now is ever sealed.
    // Another gives up its name if it has destroyed nothing and never reached the log.
    let pending: string | undefined;
    for (const other of unreceipted) {
      const isIdle = other.digests.every((digest) => bundle.records!.openings!.has(digest));
      if (other.bundle.manifestHash === erasure.manifestHash) pending = other.given.path;
      else if (isIdle && !(await this.log.has(other, seal))) folders.remove(other.given.path);
    }
    const { path, taken } = await this.log.seal(erasure, seal, folders, pending);
    this.#elsewhere.push(...taken);
    const counted = (await this.read(path)).counting.find((each) => resolve(each.path) === resolve(path));
    if (counted !== undefined) return [...erasures, { bundle: path, index: counted.index, created: true }];
    throw new ErasureError(
      'erasure_not_counted',
      `the erasure ${path} is sealed, but does not count; verifying the run says why`,
      'against',
    );
  }

  /** Beside the earlier ones, or else the folder itself and not a link to it. */
  private erasureBase({ path, erasures = [] }: FoundBundle): string {
    if (erasures[0] !== undefined) return parseErasureName(erasures[0].path)!.base;
    const own = isLink(this.folder) ? realpathSync(path) : resolve(path);
    return isAbsolute(path) ? own : relative('.', `${own}_`).slice(0, -1);
  }
}

function intact(bundle: Inspection): Inspection {
  if (bundle.intact) return bundle;
  throw new ErasureError(
    'bundle_not_intact',
    `it fails its own checks: ${bundle.findings[0]!.message}`,
    'against',
  );
}

/** The file itself, where its name is a link's. */
async function openingsPath({ found, bundle }: Reading): Promise<string> {
  const path = await requirePath(found.open(), OPENINGS_FILE);
  if (!Object.hasOwn(bundle.records!.manifest!.artifact_hashes, baseName(path)))
    return join(realpathSync(found.path), path);
  throw new ErasureError('not_hidden', 'its manifest covers its openings, so none can be taken out');
}
