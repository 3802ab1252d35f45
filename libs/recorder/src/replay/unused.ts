/** Finds the first item with a key that is not taken yet, in constant time on average. */
export class Unused<Item extends { readonly taken: boolean }> {
  /** The last first. It is built on first use, since a key can be as large as its item. */
  #byKey?: Map<string, Item[]>;

  constructor(
    private readonly items: readonly Item[],
    private readonly keyOf: (item: Item) => string,
  ) {}

  first(key: string): Item | undefined {
    const items = (this.#byKey ??= this.#group()).get(key);
    while (items?.at(-1)?.taken) items.pop();
    return items?.at(-1);
  }

  #group(): Map<string, Item[]> {
    const groups = new Map<string, Item[]>();
    for (const item of this.items.toReversed()) {
      const key = this.keyOf(item);
      if (groups.has(key)) groups.get(key)!.push(item);
      else groups.set(key, [item]);
    }
    return groups;
  }
}
