// A zip's names, as the programs that unpack it would take them.
import { BundleError } from '../errors.js';
import { showName } from '../text.js';

/** No system unpacks a longer path. */
export const MAX_PATH_LENGTH = 4096;
export const MAX_PATH_DEPTH = 64;

/** With `/`, with no empty or `.` part, and composed, as macOS leaves names decomposed. Empty for the top. */
export function cleanPath(name: string, zip: string): string {
  const parts = name.split(/[/\\]/).filter((part) => part !== '' && part !== '.');
  // Windows drops the spaces after two dots, and a NUL ends a name for many programs.
  if (/^(?:[/\\]|[A-Za-z]:)|\0/.test(name) || parts.some((part) => /^\.\. *$/.test(part)))
    throw unsafeZip(zip, `${showName(name)} would be unpacked outside its folder`);
  if (name.length > MAX_PATH_LENGTH || parts.length > MAX_PATH_DEPTH) {
    throw new BundleError(
      'too_large',
      `${showName(zip)} has a path of more than ${MAX_PATH_LENGTH} characters or ${MAX_PATH_DEPTH} parts, which is the limit`,
    );
  }
  return parts.join('/').normalize('NFC');
}

/** What Finder adds: its view of a folder, and each file's attributes. A bundle under `__MACOSX` still counts. */
export function isFinderFile(path: string): boolean {
  return /(?:^|\/)(?:\.DS_Store|\._[^/]*)$/.test(path);
}

/** Refuses two entries that some system would unpack to one name. */
export class UnpackedNames {
  private readonly taken = new Map<string, { readonly path: string; readonly isFolder: boolean }>();

  constructor(private readonly zip: string) {}

  /** Returns how many files and folders are new, the folders above it among them. */
  add(path: string, isFolder: boolean): number {
    if (path === '' && isFolder) return 0;
    const key = foldName(path);
    const other = this.taken.get(key);
    if (other === undefined) {
      this.taken.set(key, { path, isFolder });
      return 1 + this.add(path.slice(0, Math.max(path.lastIndexOf('/'), 0)), true);
    }
    if (isFolder && other.isFolder && other.path === path) return 0;
    const names =
      other.path === path
        ? `two entries named ${showName(path)}`
        : `${showName(other.path)} and ${showName(path)}`;
    throw unsafeZip(this.zip, `${names} would be unpacked to one name`);
  }
}

/** Windows and macOS ignore letter case. Windows also drops closing dots and spaces, and macOS some invisible marks. */
export function foldName(path: string): string {
  return path
    .replace(/[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g, '')
    .toUpperCase()
    .toLowerCase()
    .normalize('NFC')
    .replace(/(?<![. ])[. ]+(?=\/|$)|::\$data$/g, '');
}

export function unsafeZip(zip: string, cause: string): BundleError {
  return new BundleError(
    'unsafe_path',
    `${showName(zip)} was not read, since what is unpacked from it may not be what was verified: ${cause}`,
  );
}
