// Reads a zip's directory, and refuses it unless every program would unpack the same files from it.
import type { Entry, FileEntry } from '@zip.js/zip.js';
import { BundleError } from '../errors.js';
import { checkFileSize } from '../files.js';
import type { ByteSource, PackedFile } from '../folders/folder.js';
import { showName } from '../text.js';
import { isZipName, MAX_ZIP_BYTES, MAX_ZIP_ENTRIES, pastZipLimit, type ZipUsage } from './limits.js';
import { cleanPath, UnpackedNames, unsafeZip } from './names.js';
import { SourceReader } from './source-reader.js';

const STORED = 0;
const DEFLATE = 8;
const DEFLATE64 = 9;
const HAS_DESCRIPTOR = 0b1000;
/** The longest data descriptor. An entry's header is longer, so none can hide in such a gap. */
const MAX_GAP = 24;
/** Into a pipe, tar fills its last block with zeros. */
const MAX_PADDING = 10_240;
const UNIX_TYPE = 0o170000;
const UNIX_LINK = 0o120000;
const READ_UNIX_TYPES = [0, 0o100000, 0o040000, UNIX_LINK];

export interface ZipItem extends PackedFile {
  readonly path: string;
  readonly isFolder: boolean;
  readonly isLink: boolean;
  readonly isStored: boolean;
  /** Where its header begins, where its data does, and where that ends. */
  readonly start: number;
  readonly dataStart: number;
  readonly end: number;
  /** Absent where the source can unpack it. */
  readonly entry?: FileEntry;
}

export async function readDirectory(source: ByteSource, zip: string, usage: ZipUsage): Promise<ZipItem[]> {
  const library = await import('#zip');
  const parts = new SourceReader(source, zip);
  const readUint8Array = (offset: number, length: number): Promise<Uint8Array> => parts.read(offset, length);
  const input = Object.assign(new library.Reader(undefined), { size: source.size, readUint8Array });
  const reader = new library.ZipReader(input, {
    strictness: 'strict',
    // Its own rule refuses `./`, which tar writes.
    filenameValidation: 'tolerant',
    // Headers that disagree are then warnings, which `checkHeader` judges.
    checkLocalDirectory: false,
    checkLocalFilename: true,
    maxAppendedDataSize: MAX_PADDING,
    extractAppendedData: true,
    checkCrc32: true,
    useWebWorkers: false,
  });
  const names = new UnpackedNames(zip);
  const items: ZipItem[] = [];
  const checkCount = (count: number): void => {
    if (count > MAX_ZIP_ENTRIES)
      throw pastZipLimit(zip, `holds more than ${MAX_ZIP_ENTRIES} files and folders`);
  };
  // The first call tells how many entries there are. It is not made again, since each copies an entry.
  let stated = 0;
  const options: { onprogress?: (done: number, total: number) => undefined } = {
    onprogress(_done, total) {
      stated = usage.entries + total;
      options.onprogress = undefined;
    },
  };
  try {
    for await (const entry of reader.getEntriesGenerator(options)) {
      checkCount(stated);
      await checkHeader(entry as FileEntry, zip, library);
      const item = readItem(entry, zip, source.unpack !== undefined);
      const otherPath = pathWithoutUnicode(entry, zip);
      if (otherPath !== undefined && otherPath !== item.path) names.add(otherPath, item.isFolder);
      checkCount((usage.entries += Math.max(names.add(item.path, item.isFolder), 1)));
      if (!isZipName(item.path)) checkFileSize(`${zip}/${item.path}`, item.size);
      if ((usage.bytes += item.size) > MAX_ZIP_BYTES)
        throw pastZipLimit(zip, `unpacks to more than ${MAX_ZIP_BYTES / 2 ** 30} GiB`);
      items.push(item);
      // zip.js keeps each entry to find overlaps. Emptied, 100,000 of them take 70 MB, not 740.
      if (item.entry === undefined) for (const key of Object.keys(entry)) Reflect.deleteProperty(entry, key);
    }
  } catch (error) {
    throw unreadableZip(zip, error, library);
  }
  if (reader.appendedData!.some((byte) => byte !== 0)) throw damagedZip(zip, 'appended data');
  checkNoGaps(items, reader.directoryOffset!, zip);
  return items;
}

/** Compares the entry's own header with the directory, and reads no data. */
async function checkHeader(entry: FileEntry, zip: string, library: typeof import('#zip')): Promise<void> {
  await entry.getData(new WritableStream(), { checkOverlappingEntryOnly: true });
  const harmless = [library.WARNING_MALFORMED_EXTRA_FIELD];
  // fflate announces a data descriptor in the header alone. Its sizes and CRC are compared all the same.
  if (entry.localDirectory!.rawBitFlag === (entry.rawBitFlag! | HAS_DESCRIPTOR))
    harmless.push(library.WARNING_MISMATCHED_LOCAL_FILE_HEADER_BIT_FLAG);
  const warning = entry.warnings?.find(({ reason }) => !harmless.includes(reason));
  if (warning) throw damagedZip(zip, warning.reason);
}

function readItem(entry: Entry, zip: string, canUnpack: boolean): ZipItem {
  const { filename, compressionMethod: method, uncompressedSize: size, unixMode = 0 } = entry;
  const { dataOffset, extraFieldUnicodePath: local } = entry.localDirectory!;
  if (local?.valid && local.filename !== filename) throw twoNames(zip, filename);
  if (!READ_UNIX_TYPES.includes(unixMode & UNIX_TYPE))
    throw unsafeZip(zip, `${showName(filename)} is no regular file`);
  const isFolder = entry.directory || filename.endsWith('\\');
  const path = cleanPath(filename, zip);
  if (isFolder ? size > 0 : path === '' || /[/\\]\.$/.test(filename))
    throw unsafeZip(zip, `${showName(filename)} is both a file and a folder`);
  return {
    path,
    isFolder,
    isLink: (unixMode & UNIX_TYPE) === UNIX_LINK,
    isStored: method === STORED,
    isDeflated: method === DEFLATE,
    size,
    crc32: entry.crc32!,
    start: entry.offset,
    dataStart: dataOffset,
    end: dataOffset + entry.compressedSize,
    entry: canUnpack && method !== DEFLATE64 ? undefined : (entry as FileEntry),
  };
}

/** An entry may have a second name in Unicode, which only some programs read. They may differ only in spelling. */
function pathWithoutUnicode(
  { extraFieldUnicodePath, rawFilename, filename }: Entry,
  zip: string,
): string | undefined {
  if (!extraFieldUnicodePath?.valid) return undefined;
  const bytes = Array.from(rawFilename, (byte) => String.fromCharCode(byte)).join('');
  const [parts, others] = [filename.split('/'), bytes.split('/')];
  if (parts.length !== others.length || parts.some((part, i) => /^[ -~]*$/.test(part) && part !== others[i]))
    throw twoNames(zip, filename);
  // A name in a code page meets another only where that is in the same one, so only plain names are compared.
  return /^[ ->@-~]*$/.test(bytes) ? cleanPath(bytes, zip) : undefined;
}

function twoNames(zip: string, name: string): BundleError {
  return unsafeZip(zip, `${showName(name)} has a second name`);
}

/** A program that unpacks as it reads goes by the entries' own headers, and would find one that the directory omits. */
function checkNoGaps(items: readonly ZipItem[], directoryStart: number, zip: string): void {
  let end = 0;
  for (const next of [...items.toSorted((a, b) => a.start - b.start), { start: directoryStart, end: 0 }]) {
    if (next.start - end > MAX_GAP) throw damagedZip(zip, 'it holds data that its directory does not list');
    end = next.end;
  }
}

function unreadableZip(zip: string, error: unknown, library: typeof import('#zip')): BundleError {
  if (error instanceof BundleError) return error;
  const { message, reason } = error as Error & { reason?: string };
  const encrypted = 'it is encrypted; unpack it with its password, and give the folder';
  const cause = {
    [library.ERR_ENCRYPTED]: encrypted,
    [library.ERR_UNSUPPORTED_ENCRYPTION]: encrypted,
    [library.ERR_ENCRYPTED_CENTRAL_DIRECTORY]: encrypted,
    [library.ERR_SPLIT_ZIP_FILE]: 'it is one part of a split zip; unpack the whole, and give the folder',
    [library.ERR_UNSUPPORTED_COMPRESSION]:
      'it is compressed otherwise than with Deflate; unpack it, and give the folder',
  }[message];
  return cause === undefined
    ? damagedZip(zip, (reason ?? message).toLowerCase())
    : new BundleError('unreadable', `could not read ${showName(zip)}: ${cause}`);
}

/** That says nothing about the runs in it. */
export function damagedZip(zip: string, cause: string): BundleError {
  return new BundleError(
    'unreadable',
    `could not read ${showName(zip)}: it is cut short, damaged or no plain zip (${cause}); download it again, or ask for a new copy`,
  );
}
