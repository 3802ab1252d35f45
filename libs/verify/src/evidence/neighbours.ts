import { BundleError, entryCounter, parseErasureName, type Folder } from '#bundle';
import { parseReceiptName } from './names.js';

/** What one folder holds for the bundles in it. Each is by the name that it refers to. */
export class Neighbours {
  /** Under that very name, whatever was done to the ending. */
  private readonly named = new Map<string, string>();
  /** With a browser's number too, the latest download first. */
  private readonly copies = new Map<string, { name: string; copy: number }[]>();
  private readonly erasures = new Map<string, { name: string; n: number }[]>();

  constructor(folder: Folder) {
    for (const { name, kind } of listIfAllowed(folder).toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
      const receipt = kind === 'folder' ? undefined : parseReceiptName(name);
      const erasure = kind === 'file' ? undefined : parseErasureName(name.normalize('NFC'));
      if (erasure) append(this.erasures, erasure.base, { name, n: erasure.n });
      if (receipt === undefined) continue;
      if (!this.named.has(receipt.stem)) this.named.set(receipt.stem, name);
      append(this.copies, receipt.original.toLowerCase(), { name, copy: receipt.copy });
    }
  }

  get hasReceipts(): boolean {
    return this.named.size > 0;
  }

  receiptNamed(stem: string): string | undefined {
    return this.named.get(stem.normalize('NFC'));
  }

  receiptsLike(stem: string): string[] {
    const copies = this.copies.get(stem.normalize('NFC').toLowerCase()) ?? [];
    return copies.toSorted((a, b) => b.copy - a.copy).map(({ name }) => name);
  }

  erasuresOf(base: string): string[] {
    const erasures = this.erasures.get(base.normalize('NFC')) ?? [];
    return erasures.toSorted((a, b) => a.n - b.n).map(({ name }) => name);
  }
}

/** One may be allowed into a bundle, and not to list the folder around it. Only what may bear on a bundle is kept. */
function listIfAllowed(folder: Folder): ReturnType<Folder['list']> {
  try {
    return folder.list(entryCounter(folder)).filter(({ name }) => /\.(?:tlog-proof|erasure-)/i.test(name));
  } catch (error) {
    if (error instanceof BundleError) return [];
    throw error;
  }
}

export function append<Item>(lists: Map<string, Item[]>, key: string, item: Item): void {
  const list = lists.get(key);
  if (list === undefined) lists.set(key, [item]);
  else list.push(item);
}
