import { droppedFolder, isZipName, type DroppedFile, type Folder } from '#bundle';
import { BesideFinder, type BesideOptions, type FoundBundle } from './beside.js';
import type { GivenReceipt } from './given.js';
import { EvidenceSearch, isZip } from './search.js';

export interface PassedOver {
  /** A run that is not sealed; a zip in a folder that has bundles too; a receipt of the root, and of other files. */
  readonly kind: 'unsealed' | 'zip' | 'other_files';
  readonly path: string;
}

export interface DroppedEvidence {
  readonly bundles: readonly FoundBundle[];
  /** Those that belong to none of them. They are looked for only while a bundle lacks one, or there is no bundle. */
  readonly strayReceipts: readonly GivenReceipt[];
  readonly passedOver: readonly PassedOver[];
}

/**
 * The evidence among files, by their paths with `/`, as the command line finds it when each thing at the top is an
 * argument. A trust file is never taken from them: whoever forged a bundle would gladly pack one.
 */
export async function findDropped(
  files: ReadonlyMap<string, DroppedFile>,
  options: Pick<BesideOptions, 'receipt' | 'rootOnly'> & { readonly asksLog?: boolean } = {},
): Promise<DroppedEvidence> {
  const top = droppedFolder(files);
  const passedOver: PassedOver[] = [];
  const passOver = (kind: PassedOver['kind']) => (path: string) => void passedOver.push({ kind, path });
  const search = new EvidenceSearch({ onUnsealed: passOver('unsealed'), onZip: passOver('zip') });

  let folders = await search.inFolder(top);
  // Among a bundle's loose files a zip would be no more than an unlisted file, so the search has not read it.
  const isBundle = folders.some(({ folder }) => folder === top);
  for (const { name, kind } of top.list(() => {})) {
    const zip = { parent: top, name };
    if (kind === 'file' && isZipName(name) === isBundle && (await isZip(zip)))
      folders = folders.concat(await search.inZip(zip));
  }
  // As on disk: where the log can be asked, a receipt that merely lies about in a folder changes no folder's verdict.
  const paths = new Set([...files.keys()].map((path) => path.slice(0, Math.max(path.lastIndexOf('/'), 0))));
  const isInFolder = ({ path }: Folder): boolean => path !== '' && paths.has(path);
  const skipsStrays = options.asksLog === true && folders.some(({ folder }) => isInFolder(folder));
  const strays = search.receipts.filter(({ parent }) => !(skipsStrays && isInFolder(parent)));
  const finder = new BesideFinder({ ...options, onOtherFiles: passOver('other_files') });
  return { ...(await finder.find(folders, strays)), passedOver };
}
