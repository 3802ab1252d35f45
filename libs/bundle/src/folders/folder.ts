import type { BundleFiles } from '../files.js';

export interface FolderEntry {
  readonly name: string;
  readonly kind: 'file' | 'folder' | 'link';
}

/** A file that is read a part at a time. */
export interface ByteSource {
  readonly size: number;
  /** Fewer bytes only where the file ends. */
  read(offset: number, length: number): Promise<Uint8Array>;
  /** Unpacks a zip's entry faster than zip.js does. Undefined unless the bytes are exactly as stated. */
  readonly unpack?: (packed: Uint8Array, stated: PackedFile) => Uint8Array | undefined;
}

export interface PackedFile {
  readonly isDeflated: boolean;
  readonly size: number;
  readonly crc32: number;
}

/** Where a folder lies, and under which name. */
export interface Place {
  readonly parent: Folder;
  readonly name: string;
  /** It lies in a zip that lies there, so a name there need not refer to it. */
  readonly isIndirect?: boolean;
}

/** A folder that may hold bundles: on disk, in a zip, or dropped on a page. */
export interface Folder {
  /** For messages. Inside a zip it goes on from the zip's own path. */
  readonly path: string;
  readonly isOnDisk: boolean;
  /** Its name, after those of the folders that it lies in. */
  segments(): readonly string[];
  /** Where to look for what lies beside it, the nearest first. */
  places(): readonly Place[];
  pathOf(name: string): string;
  has(name: string): boolean;
  /** `count` is called for each entry, so that a limit can stop a huge listing early. */
  list(count: () => void): readonly FolderEntry[];
  child(name: string): Folder;
  /** Undefined if there is no such file. */
  read(name: string, maxBytes: number): Promise<Uint8Array | undefined>;
  source(name: string): Promise<ByteSource>;
  /** The folder as a bundle. */
  files(): BundleFiles;
}
