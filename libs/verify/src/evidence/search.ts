// Finds bundles' folders, on disk, in zips or in a drop.
import {
  BundleError,
  byPath,
  isZipName,
  MAX_ZIP_DEPTH,
  pastZipLimit,
  readZip,
  searchFolder,
  zipFolder,
  type Folder,
  type Place,
  type SearchOptions,
  type ZipUsage,
} from '#bundle';
import { isEvidenceName, parseReceiptName } from './names.js';

const ZIP_SIGNATURE = 'PK\x03\x04';

/** A bundle's folder, or a zip that could not be read. That stands in for its bundles, so that it gets a verdict. */
export interface FoundFolder {
  readonly folder: Folder;
  readonly failure?: BundleError;
}

export interface EvidenceSearchOptions extends Omit<SearchOptions, 'onFile'> {
  /** Told of each zip that is passed over. */
  readonly onZip: (path: string) => void;
  /** Passes over every zip. */
  readonly skipZips?: boolean;
}

export class EvidenceSearch {
  /** Those that the search came upon outside bundles. */
  readonly receipts: Place[] = [];

  constructor(private readonly options: EvidenceSearchOptions) {}

  /**
   * The zips in a folder are read if it has no other bundles. Else they are most likely copies, or no evidence at
   * all, and are passed over. In a drop, each thing at the top counts as given by itself.
   */
  async inFolder(top: Folder): Promise<FoundFolder[]> {
    const { bundles, zips } = this.search(top);
    const givenAs = (folder: Folder): string | undefined => (top.isOnDisk ? top.path : folder.segments()[0]);
    const withBundles = new Set(bundles.map(({ folder }) => givenAs(folder)));
    let found = bundles;
    for (const zip of zips) {
      if (this.options.skipZips || withBundles.has(givenAs(zip.parent)))
        this.options.onZip(zip.parent.pathOf(zip.name));
      else found = found.concat(await this.inZip(zip));
    }
    return found.sort((a, b) => byPath(a.folder, b.folder));
  }

  /** The zips inside a zip are always read, under the outer one's limits. */
  async inZip(
    zip: Place,
    usage: ZipUsage = { entries: 0, bytes: 0, innerBytes: 0 },
    depth = 1,
  ): Promise<FoundFolder[]> {
    try {
      if (depth > MAX_ZIP_DEPTH)
        throw pastZipLimit(zip.parent.pathOf(zip.name), `is nested more than ${MAX_ZIP_DEPTH} zips deep`);
      const { bundles, zips } = this.search(await readZip(zip, usage, isEvidenceName));
      for (const inner of zips)
        for (const found of await this.inZip(inner, usage, depth + 1)) bundles.push(found);
      return bundles.sort((a, b) => byPath(a.folder, b.folder));
    } catch (error) {
      // A limit ends the search of the outermost zip too, since a bomb holds thousands more of the kind.
      if (!(error instanceof BundleError) || (depth > 1 && error.code === 'too_large')) throw error;
      return [{ folder: zipFolder([], zip), failure: error }];
    }
  }

  private search(top: Folder): { bundles: FoundFolder[]; zips: Place[] } {
    const zips: Place[] = [];
    const onFile = (parent: Folder, name: string): void => {
      // Where macOS cannot keep a file's attributes with it, it writes them to a file of such a name.
      if (name.startsWith('._')) return;
      if (isZipName(name)) zips.push({ parent, name });
      else if (parseReceiptName(name)?.isReplaced === false) this.receipts.push({ parent, name });
    };
    const folders = searchFolder(top, { ...this.options, onFile });
    if (folders[0] === top && isLoose(top))
      for (const { name } of top.list(() => {})) if (!isZipName(name)) onFile(top, name);
    return { bundles: folders.map((folder) => ({ folder })), zips };
  }
}

/** For a file that was named, since a download may have lost its ending. */
export async function isZip({ parent, name }: Place): Promise<boolean> {
  if (isZipName(name)) return true;
  try {
    const start = await (await parent.source(name)).read(0, ZIP_SIGNATURE.length);
    return String.fromCharCode(...start) === ZIP_SIGNATURE;
  } catch (error) {
    if (error instanceof BundleError) return false;
    throw error;
  }
}

/** Whether it is the top of a zip or a drop. A bundle's files may lie there, with its proofs among them. */
export function isLoose(folder: Folder): boolean {
  return !folder.isOnDisk && folder.places()[0]!.parent === folder;
}
