// Folders that are known from a list of paths: those of a zip, or of a drop on a page.
import { BundleError } from '../errors.js';
import { checkFileSize, memoryFiles, missingFile, type BundleFiles, type LazyFile } from '../files.js';
import { showName } from '../text.js';
import type { ByteSource, Folder, FolderEntry, Place } from './folder.js';

export interface ListedFile {
  readonly size: number;
  bytes(): Promise<Uint8Array>;
  source(): Promise<ByteSource>;
}

/** What a browser's File offers. */
export interface DroppedFile extends LazyFile {
  slice(start: number, end: number): LazyFile;
}

type Tree = Map<string, Tree | ListedFile>;

/** The files of a drop, by their paths with `/`. */
export function droppedFolder(files: ReadonlyMap<string, DroppedFile>): Folder {
  const listed = [...files].map(([path, file]): [string, ListedFile] => {
    const read = async (part: LazyFile): Promise<Uint8Array> => {
      try {
        return new Uint8Array(await part.arrayBuffer());
      } catch {
        throw new BundleError(
          'unreadable',
          `${showName(path)} cannot be read, as happens when it has changed since it was chosen; choose it again`,
        );
      }
    };
    const { size } = file;
    const source: ByteSource = { size, read: (offset, length) => read(file.slice(offset, offset + length)) };
    return [path, { size, bytes: () => read(file), source: async () => source }];
  });
  return new ListedFolder(treeOf(listed), '', []);
}

/** The top of a zip. It is named as the folder is that Windows or macOS would unpack it to. */
export function zipFolder(contents: Iterable<[string, ListedFile | undefined]>, zip: Place): Folder {
  const segments = [...zip.parent.segments(), zip.name.replace(/\.zip$/i, '')];
  return new ListedFolder(treeOf(contents), zip.parent.pathOf(zip.name), segments, undefined, zip.parent);
}

/** A path with no file is a folder. */
function treeOf(contents: Iterable<[string, ListedFile | undefined]>): Tree {
  const top: Tree = new Map();
  for (const [path, file] of contents) {
    const names = path.split('/');
    const fileName = file && names.pop()!;
    let tree = top;
    for (const name of names) {
      if (!(tree.get(name) instanceof Map)) tree.set(name, new Map());
      tree = tree.get(name) as Tree;
    }
    if (file) tree.set(fileName!, file);
  }
  return top;
}

class ListedFolder implements Folder {
  readonly isOnDisk = false;

  constructor(
    private readonly tree: Tree,
    readonly path: string,
    private readonly names: readonly string[],
    private readonly parent?: Folder,
    private readonly besideZip?: Folder,
  ) {}

  segments(): readonly string[] {
    return this.names;
  }

  /** A bundle's files may lie at the top, with no folder around them, and its receipt among them. */
  places(): Place[] {
    const name = this.names.at(-1) ?? '';
    const outer = this.besideZip ? [{ parent: this.besideZip, name, isIndirect: true }] : [];
    return [{ parent: this.parent ?? this, name }, ...outer];
  }

  pathOf(name: string): string {
    return this.path === '' ? name : `${this.path}/${name}`;
  }

  has(name: string): boolean {
    return this.tree.has(name);
  }

  list(): FolderEntry[] {
    return [...this.tree].map(([name, item]) => ({ name, kind: item instanceof Map ? 'folder' : 'file' }));
  }

  child(name: string): Folder {
    const item = this.tree.get(name);
    const tree: Tree = item instanceof Map ? item : new Map();
    return new ListedFolder(tree, this.pathOf(name), [...this.names, name], this, this.besideZip);
  }

  async read(name: string, maxBytes: number): Promise<Uint8Array | undefined> {
    const file = this.tree.get(name);
    if (file === undefined || file instanceof Map) return undefined;
    checkFileSize(this.pathOf(name), file.size, maxBytes);
    return file.bytes();
  }

  async source(name: string): Promise<ByteSource> {
    const file = this.tree.get(name);
    if (file === undefined || file instanceof Map) throw missingFile(name);
    return file.source();
  }

  files(): BundleFiles {
    const contents = new Map<string, Uint8Array | LazyFile>();
    const folders: [string, Tree][] = [['', this.tree]];
    for (const [prefix, tree] of folders) {
      if (tree.size === 0 && prefix !== '') contents.set(prefix, new Uint8Array());
      for (const [name, item] of tree) {
        if (item instanceof Map) folders.push([`${prefix}${name}/`, item]);
        else contents.set(prefix + name, { size: item.size, arrayBuffer: () => item.bytes().then(bufferOf) });
      }
    }
    // What lies around a zip is not known on a page, so it must not bear on a verdict anywhere.
    return memoryFiles(contents, this.names.slice(this.besideZip?.segments().length));
  }
}

function bufferOf(bytes: Uint8Array): ArrayBuffer {
  return (bytes.length === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes)).buffer as ArrayBuffer;
}
