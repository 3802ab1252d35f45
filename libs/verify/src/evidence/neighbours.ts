import { entryCounter, erasureName, parseErasureName, type Folder } from '#bundle';
import { append } from '../append.js';
import { ignoreBundleError } from './claims.js';
import { parseReceiptName } from './names.js';

/** What one folder holds for the bundles in it. Each is by the name that it refers to. */
export class Neighbours {
  /** With a browser's number too, the latest download first. */
  private readonly copies = new Map<string, { name: string; copy: number }[]>();
  private readonly erasures = new Map<string, { name: string; n: number }[]>();

  private readonly isListed: boolean;

  constructor(private readonly folder: Folder) {
    const entries = listIfAllowed(folder);
    this.isListed = entries !== undefined;
    for (const { name, kind } of (entries ?? []).toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
      const receipt = kind === 'folder' ? undefined : parseReceiptName(name);
      const erasure = kind === 'file' ? undefined : parseErasureName(name.normalize('NFC'));
      if (erasure) append(this.erasures, erasure.base, { name, n: erasure.n });
      if (receipt === undefined) continue;
      for (const stem of new Set([receipt.stem, receipt.original]))
        append(this.copies, stem.toLowerCase(), { name, copy: receipt.copy });
    }
  }

  get hasReceipts(): boolean {
    return this.copies.size > 0;
  }

  receiptsLike(stem: string): string[] {
    const copies = this.copies.get(stem.normalize('NFC').toLowerCase()) ?? [];
    return copies.toSorted((a, b) => b.copy - a.copy).map(({ name }) => name);
  }

  erasuresOf(base: string): string[] {
    if (!this.isListed) {
      const names: string[] = [];
      for (let n = 1; hasErasure(this.folder, base, n); n++) names.push(erasureName(base, n));
      return names;
    }
    const erasures = this.erasures.get(base.normalize('NFC')) ?? [];
    return erasures.toSorted((a, b) => a.n - b.n).map(({ name }) => name);
  }
}

/** One may be allowed into a bundle, and not to list the folder around it. Only what may bear on a bundle is kept. */
function listIfAllowed(folder: Folder): ReturnType<Folder['list']> | undefined {
  try {
    return folder.list(entryCounter(folder)).filter(({ name }) => /\.(?:tlog-proof|erasure-)/i.test(name));
  } catch (error) {
    return ignoreBundleError(error);
  }
}

export function hasErasure(folder: Folder, base: string, n: number): boolean {
  try {
    return folder.has(erasureName(base, n));
  } catch (error) {
    return ignoreBundleError(error) ?? false;
  }
}
