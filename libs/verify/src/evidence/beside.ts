// Finds what belongs to each bundle: its receipt, the proofs of its marks, and its erasures.
import { RECEIPT_EXTENSION, type Entry } from '#anchor';
import { BundleError, missingFile, type BundleFiles, type Folder, type Place } from '#bundle';
import { append } from '../append.js';
import { MARK_PROOFS_EXTENSION, MAX_MARK_PROOFS_LENGTH } from '../marks/proofs-file.js';
import { claimOf, entryOf, ignoreBundleError, readReceipt, sealOf, type Claim } from './claims.js';
import type { GivenBundle, GivenMarkProofs, GivenReceipt } from './given.js';
import { isProofName } from './names.js';
import { hasErasure, Neighbours } from './neighbours.js';
import { isLoose, type FoundFolder } from './search.js';

export interface FoundBundle extends GivenBundle {
  /** Then `path` is its folder. Otherwise it lies in a zip, or was dropped. */
  readonly isOnDisk: boolean;
  /** Why it cannot be read, where that is known already. `path` may then be a whole zip. */
  readonly failure?: BundleError;
  readonly erasures?: readonly FoundBundle[];
}

export interface BesideOptions {
  /** Receipts are looked for here, and nowhere else. */
  readonly receiptsFolder?: Folder;
  /** The receipt of the one bundle that is asked for, so that none is looked for. */
  readonly receipt?: GivenReceipt;
  readonly rootOnly?: boolean;
  /** Erasures are looked for only where the first is there, which spares listing the folder around a bundle. */
  readonly needsFirstErasure?: boolean;
  /** Told of a receipt on disk that cannot be read. Without it, or in a zip, that is the bundle's failure. */
  readonly onUnreadable?: (error: BundleError) => void;
  /** Told of a receipt that is named for a bundle's root, and seals other files. */
  readonly onOtherFiles?: (receipt: string, bundle: string) => void;
}

/**
 * A receipt that has a bundle's exact name is that bundle's, whatever it says. Any other is taken only if it seals the
 * bundle's root and manifest, so that none is held against a bundle for lying nearby: a replay has the same root.
 */
export class BesideFinder {
  private readonly neighbours = new Map<string, Neighbours>();
  private readonly taken = new Set<string>();

  constructor(private readonly options: BesideOptions = {}) {}

  /** `others` are receipts of any name and place. Those that belong to no bundle are returned. */
  async find(
    folders: readonly FoundFolder[],
    others: readonly Place[] = [],
  ): Promise<{ bundles: FoundBundle[]; strayReceipts: GivenReceipt[] }> {
    const bundles: FoundBundle[] = [];
    for (const found of folders)
      bundles.push(found.failure ? bareBundle(found) : await this.withErasures(found.folder));
    const { receipt, receiptsFolder } = this.options;
    const isNeeded = bundles.length === 0 || bundles.some((bundle) => bundle.receipt === undefined);
    if (receipt || receiptsFolder || !isNeeded) return { bundles, strayReceipts: [] };

    const strays = new Set<GivenReceipt>();
    const byRoot = new Map<string, GivenReceipt[]>();
    for (const place of others) {
      // Or a run's receipt would serve its replay too.
      if (this.taken.has(place.parent.pathOf(place.name))) continue;
      const stray = await readReceipt(place).catch(ignoreBundleError);
      if (stray === undefined) continue;
      strays.add(stray);
      const seal = sealOf(stray);
      if (seal !== undefined) append(byRoot, seal.root, stray);
    }
    for (const [i, bundle] of bundles.entries()) {
      if (byRoot.size === 0 || bundle.receipt || bundle.failure) continue;
      const claim = await claimOf(bundle.open);
      const fitting = byRoot.get(claim.root ?? '')?.find((stray) => this.fits(sealOf(stray), claim));
      if (fitting === undefined) continue;
      bundles[i] = { ...bundle, receipt: fitting };
      strays.delete(fitting);
    }
    return { bundles, strayReceipts: [...strays] };
  }

  private async withErasures(folder: Folder): Promise<FoundBundle> {
    const places = folder.places();
    const bundle = await this.withProofs(folder, places, this.options.receipt);
    for (const { parent, name, isIndirect } of places) {
      if (isIndirect || parent === folder) continue;
      if (this.options.needsFirstErasure && !hasErasure(parent, name, 1)) continue;
      const names = this.neighboursIn(parent).erasuresOf(name);
      const erasures: FoundBundle[] = [];
      for (const erasure of names.map((each) => parent.child(each)))
        erasures.push(await this.withProofs(erasure, erasure.places()));
      if (erasures.length > 0) return { ...bundle, erasures };
    }
    return bundle;
  }

  private async withProofs(
    folder: Folder,
    own: readonly Place[],
    given?: GivenReceipt,
  ): Promise<FoundBundle> {
    const { receiptsFolder: parent, onUnreadable } = this.options;
    const direct = own.filter(({ isIndirect }) => !isIndirect);
    const places = parent ? direct.map(({ name }) => ({ parent, name })) : own;
    const bundle = {
      ...bareBundle({ folder }),
      markProofs: markProofsIn(parent ? [...places, ...direct] : direct),
    };
    try {
      const receipt =
        given ?? (await this.namedReceipt(places)) ?? (await this.fittingReceipt(places, bundle));
      if (receipt?.name !== undefined) this.taken.add(receipt.name);
      return { ...bundle, receipt };
    } catch (error) {
      if (!(error instanceof BundleError)) throw error;
      if (onUnreadable === undefined || !places[0]!.parent.isOnDisk)
        return bareBundle({ folder, failure: new BundleError('unreadable', error.message) });
      onUnreadable(error);
      return bundle;
    }
  }

  private async namedReceipt(places: readonly Place[]): Promise<GivenReceipt | undefined> {
    for (const { parent, name, isIndirect } of places) {
      if (isIndirect) continue;
      const receipt = await readReceipt({ parent, name: name + RECEIPT_EXTENSION });
      if (receipt !== undefined) return receipt;
    }
    return undefined;
  }

  private async fittingReceipt(
    places: readonly Place[],
    bundle: GivenBundle,
  ): Promise<GivenReceipt | undefined> {
    const useful = places.filter(({ parent }) => this.neighboursIn(parent).hasReceipts);
    if (useful.length === 0) return undefined;
    const claim = await claimOf(bundle.open);
    if (claim.root === undefined) return undefined;
    let damaged: GivenReceipt | undefined;
    let otherFiles: GivenReceipt | undefined;
    for (const { parent, name: own } of useful) {
      const neighbours = this.neighboursIn(parent);
      const byRoot = neighbours.receiptsLike(claim.root);
      for (const name of [...byRoot, ...neighbours.receiptsLike(own)]) {
        const reading = readReceipt({ parent, name });
        const receipt = await (byRoot.includes(name) ? reading : reading.catch(ignoreBundleError));
        const seal = receipt && sealOf(receipt);
        if (this.fits(seal, claim)) return receipt;
        if (byRoot.includes(name) && receipt && entryOf(receipt) === undefined) damaged ??= receipt;
        if (seal?.root === claim.root) otherFiles ??= receipt;
      }
    }
    if (otherFiles) this.options.onOtherFiles?.(otherFiles.name!, bundle.path);
    // It can be nobody else's, and the verdict says what is wrong with it.
    return damaged;
  }

  private fits(seal: Entry | undefined, { root, manifest }: Claim): boolean {
    if (seal === undefined || seal.root !== root) return false;
    return this.options.rootOnly === true || seal.manifest === undefined || seal.manifest === manifest;
  }

  private neighboursIn(folder: Folder): Neighbours {
    if (!this.neighbours.has(folder.path)) this.neighbours.set(folder.path, new Neighbours(folder));
    return this.neighbours.get(folder.path)!;
  }
}

/** With nothing beside it. */
export function bareBundle({ folder, failure }: FoundFolder): FoundBundle {
  const fail = (): Promise<never> => Promise.reject(failure);
  return {
    path: folder.path || 'loose files',
    segments: folder.segments(),
    isOnDisk: folder.isOnDisk,
    open: () => (failure ? { resolve: fail, read: fail, list: fail } : filesOf(folder)),
    ...(failure && { failure }),
  };
}

/** Where a bundle's files came with no folder around them, its proofs lie among them, and are not part of it. */
function filesOf(folder: Folder): BundleFiles {
  const files = folder.files();
  if (!isLoose(folder)) return files;
  const list = async (): Promise<string[]> =>
    (await files.list()).filter((path) => path.includes('/') || !isProofName(path));
  return { ...files, list };
}

function markProofsIn(places: readonly Place[]): GivenMarkProofs | undefined {
  for (const { parent, name: own } of places) {
    const name = own + MARK_PROOFS_EXTENSION;
    if (!parent.has(name)) continue;
    const read = async (): Promise<Uint8Array> => {
      const bytes = await parent.read(name, MAX_MARK_PROOFS_LENGTH);
      if (bytes === undefined) throw missingFile(parent.pathOf(name));
      return bytes;
    };
    return { name: parent.pathOf(name), read };
  }
  return undefined;
}
