// A copy of a hidden run that opens only the selected values.
import { posix } from 'node:path';
import {
  inspectBundle,
  MANIFEST_FILE,
  memoryFiles,
  OPENINGS_FILE,
  requirePath,
  ROLES,
  type Inspection,
} from '#bundle';
import { checkSelectors, contentsOf, itemName, sealOf, type Activity, type GivenBundle } from '#verify';
import { storedErasures } from './erasure-bundle.js';
import { formatOpenings } from './openings-file.js';
import { ErasureError, type ValueSelectors } from './request.js';
import { AmbiguousTexts, byPartOfWord, selectValues, UnusedSelectors } from './select-values.js';

/** A bundle in memory, with the receipt and the mark proofs that the original has. */
export interface CopiedBundle extends GivenBundle {
  readonly files: ReadonlyMap<string, Uint8Array>;
}

export interface DisclosedItem {
  readonly name: string;
  readonly tool?: string;
  /** Which of its values are opened, such as `arguments`. */
  readonly shown: readonly string[];
  /** Those that the original has no opening for. */
  readonly gone: readonly string[];
}

export interface Disclosure extends CopiedBundle {
  readonly root: string;
  readonly items: readonly DisclosedItem[];
  /** The items in which a text to match is only part of a longer word. */
  readonly partOfWord: readonly string[];
  /** By digest: how many values it opens, and how many the run has. */
  readonly shown: number;
  readonly total: number;
  /** Only those that explain why a selected value is gone, since a reason is somebody's business too. */
  readonly erasures: readonly (CopiedBundle & { readonly reason: string })[];
  /** What no run hides. */
  readonly readable: {
    readonly agent?: string;
    readonly labels: Activity['labels'];
    readonly roles: readonly string[];
    readonly tools: readonly string[];
    readonly refusals: readonly string[];
  };
}

/** Writes nothing. The selectors add up, and each must select something. */
export async function discloseValues(
  given: GivenBundle,
  selectors: Omit<ValueSelectors, 'all'>,
): Promise<Disclosure> {
  checkSelectors(selectors);
  const source = given.open();
  const bundle = await inspectBundle(source, { records: true });
  checkDisclosable(given, bundle);
  const selected = await selectValues(source, bundle, selectors);
  const { activity, items, digests } = selected;
  const ambiguous = new AmbiguousTexts(selectors);
  ambiguous.see(given.path, selected);
  ambiguous.refuse('nothing was written');
  const unused = new UnusedSelectors(selectors);
  unused.see(selected);
  if (unused.describe() !== undefined)
    throw new ErasureError('no_match', `${given.path} has ${unused.describe()}, so nothing was written`);

  const { openings } = bundle.records!;
  const opened = [...openings!.values()].filter(({ digest }) => digests.has(digest));
  const copy = await copyBundle(given, bundle, formatOpenings(opened));
  const erasures = [];
  for (const erasure of await storedErasures(given, bundle.root)) {
    const named = erasure.digests.filter((digest) => digests.has(digest));
    if (erasure.given.receipt === undefined || named.length === 0) continue;
    if (named.some((digest) => openings!.has(digest))) {
      throw new ErasureError(
        'values_remain',
        `${erasure.given.path} erases a selected value that ${given.path} still has, so nothing was written; repeat "holdfast erase"`,
        'against',
      );
    }
    erasures.push({ ...(await copyBundle(erasure.given, erasure.bundle)), reason: erasure.reason });
  }
  return {
    ...copy,
    root: bundle.root,
    items: items.map((item) => {
      const names = (isShown: boolean): string[] =>
        contentsOf(item).flatMap(([name, { state }]) => ((state === 'shown') === isShown ? name : []));
      return {
        name: itemName(item),
        ...(item.kind === 'call' && { tool: item.tool }),
        shown: names(true),
        gone: names(false),
      };
    }),
    partOfWord: byPartOfWord(selected, selectors),
    shown: opened.length,
    total: bundle.hidden!.shown + bundle.hidden!.missing.length,
    erasures,
    readable: readableIn(activity),
  };
}

function checkDisclosable({ path, receipt }: GivenBundle, bundle: Inspection): void {
  if (!bundle.intact) throw notIntact(`${path} fails its own checks: ${bundle.findings[0]!.message}`);
  if (bundle.hidden === undefined) {
    throw new ErasureError(
      'not_hidden',
      `${path} was not recorded with hidden values, so any copy of it shows them all; to hand over all of it, use "holdfast export"`,
    );
  }
  const seal = receipt && sealOf(receipt);
  if (
    receipt &&
    (seal?.root !== bundle.root || (seal.manifest ?? bundle.manifestHash) !== bundle.manifestHash)
  )
    throw notIntact(
      `${receipt.name ?? 'the receipt'} is no receipt of ${path} as it is now; "holdfast verify" says more`,
    );
}

/** The manifest and what it lists, and no other file. The copy is checked too, since the files are read again. */
async function copyBundle(
  given: GivenBundle,
  bundle: Inspection,
  openings?: Uint8Array,
): Promise<CopiedBundle> {
  const { path, segments, receipt, markProofs } = given;
  const source = given.open();
  const manifest = bundle.records!.manifest!;
  const files = new Map<string, Uint8Array>();
  for (const name of [...ROLES.flatMap((role) => manifest[role] ?? []), MANIFEST_FILE])
    files.set(posix.normalize(name), await source.read(await requirePath(source, name)));
  if (openings) files.set(OPENINGS_FILE, openings);
  const copy = await inspectBundle(memoryFiles(files));
  if (copy.findings.length === 0 && copy.manifestHash === bundle.manifestHash)
    return { path, segments, receipt, markProofs, files, open: () => memoryFiles(files) };
  throw notIntact(
    `a copy of ${path} would fail its checks: ${copy.findings[0]?.message ?? 'it changed while it was read'}`,
  );
}

function readableIn({ agent, labels, items }: Activity): Disclosure['readable'] {
  const calls = items.filter((item) => item.kind === 'call');
  return {
    agent,
    labels,
    roles: [...new Set(items.map(({ role }) => role))],
    tools: [...new Set(calls.map(({ tool }) => tool))],
    refusals: [...new Set(calls.flatMap(({ refusal }) => refusal?.reason ?? []))],
  };
}

function notIntact(message: string): ErasureError {
  return new ErasureError('bundle_not_intact', message, 'against');
}
