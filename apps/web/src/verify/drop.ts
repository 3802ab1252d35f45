import { useEffect, useRef, useState } from 'preact/hooks';
import { formatCount } from '../parts/format.js';

/** Of files and folders in one drop: ten times what one bundle may hold. */
const MAX_DROPPED = 100_000;

/** A file or a folder. */
type Dropped = FileSystemEntry | FileSystemHandle;

/** Takes drops anywhere in the window, where a near miss would open the file instead. True while one hovers. */
export function useDrop(onDrop: (files: Promise<Map<string, File>>) => void): boolean {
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
      latest.current(readDropped(Array.from(event.dataTransfer.items, take)).catch(explainUnread));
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
  return (location.protocol === 'file:' && item.getAsFileSystemHandle?.()) || item.webkitGetAsEntry();
}

async function readDropped(items: Promise<Dropped | null>[]): Promise<Map<string, File>> {
  const files = new Map<string, File>();
  const found = (await Promise.all(items)).flatMap((item) => (item ? [{ path: item.name, item }] : []));
  // The list grows as folders are opened.
  for (const { path, item } of found) {
    if ('kind' in item ? item.kind === 'file' : item.isFile) {
      files.set(path, await fileOf(item));
      continue;
    }
    for await (const child of childrenOf(item)) {
      if (found.push({ path: `${path}/${child.name}`, item: child }) > MAX_DROPPED) {
        throw new Error(`that is more than ${formatCount(MAX_DROPPED)} files; give the bundle’s own folder`);
      }
    }
  }
  return files;
}

function fileOf(item: Dropped): Promise<File> {
  if ('kind' in item) return (item as FileSystemFileHandle).getFile();
  return new Promise((done, fail) => (item as FileSystemFileEntry).file(done, fail));
}

async function* childrenOf(folder: Dropped): AsyncGenerator<Dropped> {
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
