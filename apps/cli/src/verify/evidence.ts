// From a command's arguments to the bundles that they name, each with what lies beside it.
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { RECEIPT_EXTENSION } from '#anchor';
import type { Folder, Place } from '#bundle';
import { DiskFolder } from '#bundle/node';
import {
  bareBundle,
  BesideFinder,
  bundleVerdict,
  checkOptions,
  erasureOptions,
  rootVerdict,
  toUnchecked,
  type BesideOptions,
  type CheckedOptions,
  type FoundBundle,
  type FoundFolder,
  type GivenReceipt,
  type Verdict,
} from '#verify';
import { readFile, readFileIfPresent } from '../files/read-file.js';
import { rootReceiptPath, type ReceiptOptions } from '../flags/receipt-path.js';
import {
  PassedOver,
  passOverReceipts,
  receiptPathOf,
  resolveTargets,
  type Targets,
} from '../flags/targets.js';
import { CliError } from '../output/failure.js';
import { verifyOptions, type VerifyFlags } from './flags.js';
import { CLI_WORDING } from './wording.js';

/** A bundle or a bare root. Nothing of it is read until it is asked for. */
export interface Subject {
  readonly name: string;
  readonly bundle?: FoundBundle;
  /** With its own receipt, mark proofs and erasures. */
  readonly options: CheckedOptions;
  readonly verdict: () => Promise<Verdict>;
}

export interface BundleSubject extends Subject {
  readonly bundle: FoundBundle;
}

export interface Subjects<Each extends Subject = Subject> extends Pick<
  Targets,
  'several' | 'passedOver' | 'unreadZips'
> {
  /** In the order given; never empty. An erasure that was found or named is among them too. */
  readonly subjects: readonly Each[];
  /** What all of them share. */
  readonly options: CheckedOptions;
}

interface Needs {
  /** The command has no use for a bare root. */
  readonly noRoots?: boolean;
  /** The command uses nothing but each `verdict`, so `erasures` may be incomplete. */
  readonly verdictsOnly?: boolean;
}

/** All wrong use is refused here, before the first bundle is read. */
export async function findSubjects(
  paths: readonly string[],
  flags: VerifyFlags,
  { noRoots, verdictsOnly }: Needs,
): Promise<Subjects> {
  const passedOver = new PassedOver();
  const found = await resolveTargets(paths, {
    ...flags,
    readsZips: true,
    readsErasures: true,
    passedOver,
  });
  const { targets, several } = found;
  const root = targets.find((target) => target.kind === 'root')?.root;
  if (root !== undefined && noRoots)
    throw new CliError('no_bundle', `${root} is a root, which has no files; give its bundle's folder`);
  const options = checkOptions(verifyOptions(flags), root === undefined ? 'bundle' : 'root', CLI_WORDING);

  const isSealed = options.trust !== undefined;
  const receipt = isSealed ? namedReceipt(flags) : undefined;
  const onOtherFiles = (path: string, bundle: string): void =>
    passedOver.mention(`${path} seals the root of ${bundle}, but other files; --receipt names one to use`);
  // Listing the folder around one bundle can take longer than all else.
  const needsFirstErasure = verdictsOnly === true && isSealed && targets.length === 1 && !several;
  const bundles = isSealed
    ? await findBeside(found, flags, { receipt, needsFirstErasure, onOtherFiles })
    : targets.filter((target) => target.kind === 'bundle').map(bareBundle);
  const erasures = bundles.flatMap(({ erasures = [] }) => erasures);
  const erasurePaths = new Set(erasures.map(({ path }) => resolve(path)));
  const demands = new Map<FoundBundle, CheckedOptions>();
  for (const bundle of bundles)
    if (erasurePaths.has(resolve(bundle.path))) demands.set(bundle, await erasureOptions(bundle, options));
  let next = 0;
  const subjects = targets.map((target) => {
    if (target.kind === 'bundle') {
      const bundle = bundles[next++]!;
      const subject = bundleSubject(bundle, demands.get(bundle) ?? options, flags);
      if (!needsFirstErasure || subject.bundle.erasures) return subject;
      return withLaterErasures(subject, () => findBeside(found, flags, { receipt }), flags);
    }
    const own = { ...options, receipt: isSealed ? (receipt ?? rootReceipt(target.root, flags)) : undefined };
    const verdict = async (): Promise<Verdict> => withUnusedLog(await rootVerdict(target.root, own), flags);
    return { name: target.root, options: own, verdict };
  });

  const used = [...bundles, ...erasures].flatMap((bundle) => bundle.receipt?.name ?? []);
  passOverReceipts(paths, [...used, ...targets.map((target) => receiptPathOf(target, flags))], passedOver);
  passedOver.end();
  return { subjects, options, several, passedOver: passedOver.paths, unreadZips: found.unreadZips };
}

/** For a command that has no use for a bare root. */
export async function findBundleSubjects(
  paths: readonly string[],
  flags: VerifyFlags,
): Promise<Subjects<BundleSubject>> {
  return (await findSubjects(paths, flags, { noRoots: true })) as Subjects<BundleSubject>;
}

function bundleSubject(bundle: FoundBundle, shared: CheckedOptions, flags: VerifyFlags): BundleSubject {
  const { path, open, receipt, markProofs, erasures } = bundle;
  const options = { ...shared, receipt, markProofs, erasures };
  const verdict = async (): Promise<Verdict> => withUnusedLog(await bundleVerdict(open(), options), flags);
  return { name: path, bundle, options, verdict };
}

/** A run's first erasure may be gone while later ones are there, which matters only where values are missing. */
function withLaterErasures(
  subject: BundleSubject,
  findAll: () => Promise<FoundBundle[]>,
  flags: VerifyFlags,
): BundleSubject {
  const verdict = async (): Promise<Verdict> => {
    const first = await subject.verdict();
    const [bundle] = first.values?.withheld ? await findAll() : [];
    return bundle?.erasures ? bundleSubject(bundle, subject.options, flags).verdict() : first;
  };
  return { ...subject, verdict };
}

/** Whoever names a log, such as a retired one's mirror, may take a pass to mean that the seal is in it. */
export function withUnusedLog(verdict: Verdict, { log }: VerifyFlags): Verdict {
  const wasAsked =
    verdict.source !== 'receipt' || (verdict.marks?.count && verdict.marks.source !== 'proofs');
  if (log === undefined || !verdict.ok || wasAsked) return verdict;
  return { ...verdict, unchecked: [...verdict.unchecked, toUnchecked({ name: 'log' }, CLI_WORDING)] };
}

async function findBeside(
  { targets, receipts }: Targets,
  flags: VerifyFlags,
  options: Pick<BesideOptions, 'receipt' | 'needsFirstErasure' | 'onOtherFiles'>,
): Promise<FoundBundle[]> {
  const finder = new BesideFinder({
    ...options,
    receiptsFolder: options.receipt ? undefined : receiptsFolderOf(flags),
    rootOnly: flags.rootOnly,
    onUnreadable({ message }) {
      throw new CliError('unreadable_file', `cannot use the receipt: ${message}`);
    },
  });
  const folders = targets.filter((target) => target.kind === 'bundle');
  const { bundles } = await finder.find(folders, flags.offline ? receipts : straysForZips(folders, receipts));

  const owners = new Map<string, string>();
  for (const { path, segments, receipt: { name = '' } = {} } of bundles) {
    if (!name.endsWith(segments.at(-1) + RECEIPT_EXTENSION) || flags.receipts === undefined) continue;
    if (owners.has(name)) {
      throw new CliError(
        'usage',
        `${owners.get(name)} and ${path} have one name, so ${name} cannot be the receipt of both; verify them apart`,
      );
    }
    owners.set(name, path);
  }
  return bundles;
}

/** Where the log can be asked, a receipt that merely lies about on disk changes no folder's verdict. */
export function straysForZips(folders: readonly FoundFolder[], receipts: readonly Place[]): readonly Place[] {
  const hasFolders = folders.some(({ folder }) => folder.isOnDisk);
  return hasFolders ? receipts.filter(({ parent }) => !parent.isOnDisk) : receipts;
}

export function receiptsFolderOf({ receipts }: ReceiptOptions): Folder | undefined {
  if (receipts === undefined) return undefined;
  if (statSync(receipts, { throwIfNoEntry: false })?.isDirectory()) return new DiskFolder(receipts);
  throw new CliError('unreadable_file', `--receipts ${receipts} is not a folder; check the path`);
}

export function namedReceipt({ receipt: name }: ReceiptOptions): GivenReceipt | undefined {
  return name === undefined ? undefined : { name, text: readFile(name, 'the receipt').toString() };
}

function rootReceipt(root: string, flags: ReceiptOptions): GivenReceipt | undefined {
  const name = rootReceiptPath(root, flags);
  const text = readFileIfPresent(name, 'the receipt')?.toString();
  return text === undefined ? undefined : { name, text, found: true };
}
