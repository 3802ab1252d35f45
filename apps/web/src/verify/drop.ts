import { useEffect, useRef, useState } from 'preact/hooks';
import { formatCount } from '../parts/format.js';

/** Of files and folders in one drop: ten times what one bundle may hold. */
const MAX_DROPPED = 100_000;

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
      const entries = Array.from(event.dataTransfer.items, (item) => item.webkitGetAsEntry());
      latest.current(readEntries(entries.filter((entry) => entry !== null)));
    };
    const types = ['dragover', 'dragleave', 'drop'] as const;
    for (const type of types) addEventListener(type, follow);
    return () => types.forEach((type) => removeEventListener(type, follow));
  }, []);
  return hovering;
}

async function readEntries(entries: FileSystemEntry[]): Promise<Map<string, File>> {
  const files = new Map<string, File>();
  // The list grows as folders are opened.
  for (const entry of entries) {
    if (entry.isFile) {
      const file = await new Promise<File>((done, fail) => (entry as FileSystemFileEntry).file(done, fail));
      files.set(entry.fullPath.slice(1), file);
      continue;
    }
    const reader = (entry as FileSystemDirectoryEntry).createReader();
    // Each call gives a hundred or so, and none at the end.
    for (let more = true; more;) {
      const batch = await new Promise<FileSystemEntry[]>((done, fail) => reader.readEntries(done, fail));
      more = batch.length > 0;
      if (entries.push(...batch) > MAX_DROPPED) {
        throw new Error(`that is more than ${formatCount(MAX_DROPPED)} files; give the bundle’s own folder`);
      }
    }
  }
  return files;
}
