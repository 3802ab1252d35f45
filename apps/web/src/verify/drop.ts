import { useEffect, useRef, useState } from 'preact/hooks';
import { showName } from '#bundle';
import { formatCount } from '../parts/format.js';
import type { Files } from './given.js';
import type { ReadFiles } from './use-given.js';

/** Of files and folders in one drop: some 8,000 bundles. */
const MAX_DROPPED = 100_000;
/** Each file takes a round trip to the browser's own process, so many are asked for together. */
const BATCH = 250;

/** A file or a folder. */
type Dropped = FileSystemEntry | FileSystemHandle | File;

/** Takes drops anywhere in the window, where a near miss would open the file instead. True while one hovers. */
export function useDrop(onDrop: (read: ReadFiles) => void): boolean {
  const [hovering, setHovering] = useState(false);
  const latest = useRef(onDrop);
  latest.current = onDrop;
  useEffect(() => {
    const follow = (event: DragEvent): void => {
      if (!event.dataTransfer?.types.includes('Files')) return;
      event.preventDefault();
      setHovering(event.type === 'dragover');
      if (event.type !== 'drop') return;
      // The items are gone once the event has been handled.
      const items = Array.from(event.dataTransfer.items, take);
      latest.current((onFound) => readDropped(items, onFound).catch(explainUnread));
    };
    const types = ['dragover', 'dragleave', 'drop'] as const;
    for (const type of types) addEventListener(type, follow);
    return () => types.forEach((type) => removeEventListener(type, follow));
  }, []);
  return hovering;
}

/** Chromium cannot read entries for a page on a disk. It has handles there, which other browsers lack. */
async function take(
  item: DataTransferItem & { getAsFileSystemHandle?(): Promise<FileSystemHandle | null> },
): Promise<Dropped | null> {
  const entry = (location.protocol === 'file:' && item.getAsFileSystemHandle?.()) || item.webkitGetAsEntry();
  // What is dragged out of a mail may be a file with no place on the disk.
  const file = item.getAsFile();
  return (await entry) ?? file;
}

export async function readChosen(files: readonly File[]): Promise<Files> {
  const paths = files.map((file) => file.webkitRelativePath || file.name);
  refuseTwins(paths);
  return new Map(files.map((file, i) => [paths[i]!, file]));
}

async function readDropped(
  items: Promise<Dropped | null>[],
  onFound: (count: number) => void,
): Promise<Files> {
  const files = new Map<string, File>();
  const found = (await Promise.all(items)).flatMap((item) => (item ? [{ path: item.name, item }] : []));
  refuseTwins(found.map(({ path }) => path));
  const open = async ({ path, item }: (typeof found)[number]): Promise<unknown> => {
    if (item instanceof File) return files.set(path, item);
    if ('kind' in item ? item.kind === 'file' : item.isFile) return files.set(path, await fileOf(item));
    for await (const child of childrenOf(item)) {
      if (found.push({ path: `${path}/${child.name}`, item: child }) > MAX_DROPPED)
        throw new Error(`that is more than ${formatCount(MAX_DROPPED)} files; give fewer bundles, or a zip`);
    }
    return undefined;
  };
  // The list grows as folders are opened.
  for (let done = 0; done < found.length;) {
    const batch = found.slice(done, done + BATCH);
    await Promise.all(batch.map(open));
    done += batch.length;
    onFound(files.size);
  }
  return files;
}

/** They come from different folders, and one would hide the other. */
function refuseTwins(paths: readonly string[]): void {
  const twin = paths.toSorted().find((path, i, sorted) => path === sorted[i + 1]);
  if (twin !== undefined)
    throw new Error(`two of these are named ${showName(twin)}; give them one at a time`);
}

function fileOf(item: Exclude<Dropped, File>): Promise<File> {
  if ('kind' in item) return (item as FileSystemFileHandle).getFile();
  return new Promise((done, fail) => (item as FileSystemFileEntry).file(done, fail));
}

async function* childrenOf(folder: Exclude<Dropped, File>): AsyncGenerator<Dropped> {
  if ('kind' in folder) return yield* (folder as FileSystemDirectoryHandle).values();
  const reader = (folder as FileSystemDirectoryEntry).createReader();
  // Each call gives a hundred or so, and none at the end.
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((done, fail) => reader.readEntries(done, fail));
    if (batch.length === 0) return;
    yield* batch;
  }
}

function explainUnread(error: unknown): never {
  if (!(error instanceof DOMException)) throw error;
  throw new Error('this browser could not read what was dropped; use “Choose a folder” instead');
}
