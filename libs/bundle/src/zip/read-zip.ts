import { BundleError } from '../errors.js';
import type { ByteSource, Folder, Place } from '../folders/folder.js';
import { zipFolder, type ListedFile } from '../folders/listed-folder.js';
import { MANIFEST_FILE } from '../manifest.js';
import { showName } from '../text.js';
import { damagedZip, readDirectory, type ZipItem } from './directory.js';
import { MAX_INNER_ZIP_BYTES, pastZipLimit, type ZipUsage } from './limits.js';
import { isFinderFile, MAX_PATH_DEPTH, MAX_PATH_LENGTH, unsafeZip } from './names.js';

/** Of files that no verdict reads, this much is tested all the same, so that damage shows wherever it lies. */
const MAX_TESTED_BYTES = 64 * 2 ** 20;

/**
 * A zip as a folder. Only its directory is kept: a file is unpacked, and checked against its size and CRC, each time
 * it is read. `isEvidence` says which files will be.
 */
export async function readZip(
  place: Place,
  usage: ZipUsage,
  isEvidence: (path: string) => boolean,
): Promise<Folder> {
  const zip = place.parent.pathOf(place.name);
  const source = await place.parent.source(place.name);
  const items = await readDirectory(source, zip, usage);
  const contents: [string, ListedFile | undefined][] = [];
  const links: [ZipItem, ZipFile][] = [];
  let tested = 0;
  for (const item of items) {
    const file = new ZipFile(item, source, zip, usage);
    if (item.isLink) links.push([item, file]);
    const isOmitted = item.path === '' || (!item.isFolder && isFinderFile(item.path));
    if (!isOmitted) contents.push([item.path, item.isFolder ? undefined : file]);
    const length = Math.max(item.size, item.end - item.dataStart);
    const isRead = !isOmitted && !item.isFolder && isEvidence(item.path);
    if (isRead || length === 0 || tested + length > MAX_TESTED_BYTES) continue;
    tested += length;
    await file.bytes();
  }
  const top = zipFolder(contents, place);
  for (const [item, file] of links) {
    if (item.isFolder || isEvidence(item.path) || !(await leadsToBundle(item.path, file, top)))
      throw unsafeZip(zip, `${showName(item.path)} is a link`);
  }
  return top;
}

/** A link such as "latest", to a bundle beside or below it, shows nothing but what is verified. It is not followed. */
async function leadsToBundle(path: string, link: ListedFile, top: Folder): Promise<boolean> {
  if (link.size > MAX_PATH_LENGTH) return false;
  const target = new TextDecoder().decode(await link.bytes()).normalize('NFC');
  if (target.startsWith('/')) return false;
  // No folder in a zip is named `..`, so such a target leads nowhere.
  const names = [...path.split('/').slice(0, -1), ...target.split('/').filter((name) => !/^\.?$/.test(name))];
  return (
    names.length <= MAX_PATH_DEPTH &&
    names.reduce((folder, name) => folder.child(name), top).has(MANIFEST_FILE)
  );
}

class ZipFile implements ListedFile {
  constructor(
    private readonly item: ZipItem,
    private readonly zipSource: ByteSource,
    private readonly zip: string,
    private readonly usage: ZipUsage,
  ) {}

  get size(): number {
    return this.item.size;
  }

  async bytes(): Promise<Uint8Array> {
    const bytes = await this.unpack();
    if (bytes !== undefined) return bytes;
    throw damagedZip(this.zip, `${showName(this.item.path)} does not unpack to its stated size and CRC`);
  }

  /** For a zip inside the zip. One that is stored is read in place; its own CRCs cover all that is read of it. */
  async source(): Promise<ByteSource> {
    const { isStored, dataStart, end, size } = this.item;
    const { unpack } = this.zipSource;
    if (isStored && end - dataStart === size) {
      const read: ByteSource['read'] = (offset, length) =>
        this.zipSource.read(dataStart + offset, Math.max(Math.min(length, size - offset), 0));
      return { size, read, unpack };
    }
    if ((this.usage.innerBytes += size) > MAX_INNER_ZIP_BYTES)
      throw pastZipLimit(this.zip, `holds more than ${MAX_INNER_ZIP_BYTES / 2 ** 30} GiB of compressed zips`);
    const bytes = await this.bytes();
    return { size, read: async (offset, length) => bytes.subarray(offset, offset + length), unpack };
  }

  private async unpack(): Promise<Uint8Array | undefined> {
    const { entry, dataStart, end, size } = this.item;
    // Deflate never doubles a file, so more than that is not worth the memory.
    if (end - dataStart > 2 * size + 1024) return undefined;
    if (entry === undefined)
      return this.zipSource.unpack!(await this.zipSource.read(dataStart, end - dataStart), this.item);

    const bytes = new Uint8Array(size);
    let filled = 0;
    const write = (chunk: Uint8Array): void => {
      // It throws at the first byte past the stated size, which stops the unpacking.
      bytes.set(chunk, filled);
      filled += chunk.length;
    };
    try {
      await entry.getData(new WritableStream({ write }));
      return bytes;
    } catch (error) {
      if (error instanceof BundleError) throw error;
      return undefined;
    }
  }
}
