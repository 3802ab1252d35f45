import { existsSync, lstatSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, normalize, resolve, sep } from 'node:path';
import { normaliseDigest } from '#anchor';
import { isZipName, JOURNAL_FILE, noBundleIn, parseErasureName, STATE_FOLDERS, type Place } from '#bundle';
import { DiskFolder, isFolder, needsFolder, pipedZip } from '#bundle/node';
import { shellWord } from '#service/shell-word';
import { EvidenceSearch, isProofName, isZip, type FoundFolder } from '#verify';
import { CliError } from '../output/failure.js';
import { warn } from '../output/print.js';
import { bundleReceiptPath, rootReceiptPath, type ReceiptOptions } from './receipt-path.js';

const REPLACED = /\.replaced-[0-9a-f]+(?=\.tlog-proof$)/;
/** A collector may have a thousand runs open. */
const MAX_NAMED = 10;

export type Target =
  | ({ readonly kind: 'bundle'; readonly path: string } & FoundFolder)
  | { readonly kind: 'root'; readonly root: string };

export interface Targets {
  /** In the order given, each once; never empty, unless that was allowed. */
  readonly targets: readonly Target[];
  /** Whether `--json` lists `results`. For a folder of bundles it does, however few the folder holds. */
  readonly several: boolean;
  /** Unsealed runs, unreadable state folders, and receipts that belong to no target. The first few were named on stderr. */
  readonly passedOver: readonly string[];
  /** How many lay among bundles. They too were named on stderr. */
  readonly unreadZips: number;
  /** The receipts that were among the arguments, or that the search came upon. */
  readonly receipts: readonly Place[];
}

export interface TargetOptions extends ReceiptOptions {
  readonly run?: string;
  /** A folder that has lost all its bundles is audited like any other. */
  readonly mayBeEmpty?: boolean;
  /** The command reads a bundle wherever it lies. Otherwise each bundle's `path` is a folder on disk. */
  readonly readsZips?: boolean;
  /** The command takes a run's erasures as part of it, so they do not count against `--run` or `--receipt`. */
  readonly readsErasures?: boolean;
  /** The caller adds to it, and ends it. */
  readonly passedOver?: PassedOver;
}

/** What a command leaves out is never left out in silence. */
export class PassedOver {
  readonly paths: string[] = [];
  private count = 0;

  add(path: string, why: string): void {
    this.paths.push(path);
    this.mention(why);
  }

  /** On stderr only, for what may lie about without changing what a script reads. */
  mention(why: string): void {
    if (++this.count <= MAX_NAMED) warn(`passed over: ${why}`);
  }

  end(): void {
    if (this.count > MAX_NAMED) warn(`passed over: ${this.count - MAX_NAMED} more`);
  }
}

/** What `<path…|root>` arguments name. `--run` and `--receipt` are refused unless that is one thing. */
export async function resolveTargets(args: readonly string[], options: TargetOptions = {}): Promise<Targets> {
  const named = args.filter((arg) => !isReceipt(arg));
  if (named.length === 0) {
    const cause = args.length === 0 ? 'no bundle or root was given' : 'only receipts were given';
    throw new CliError('no_bundle', `${cause}; give a bundle's folder, a folder of bundles, or a root`);
  }

  const found = new Map<string, Target>();
  const { passedOver = new PassedOver(), readsZips } = options;
  const namedPaths = new Set(named.map((arg) => resolve(arg)));
  let unreadZips = 0;
  const search = new EvidenceSearch({
    skipZips: !readsZips,
    onUnsealed(folder) {
      if (!named.includes(folder)) passedOver.add(folder, unsealed(folder));
    },
    onUnreadableState: (folder) =>
      passedOver.add(
        folder,
        `${folder} cannot be read; by its name it is a collector's or a hook's own state`,
      ),
    onZip(zip) {
      if (namedPaths.has(resolve(zip))) return;
      unreadZips++;
      const cause = readsZips ? 'among bundles; name it to have it read' : 'and this command needs folders';
      passedOver.mention(`${zip} is a zip ${cause}`);
    },
  });
  let several = named.length > 1;
  for (const arg of named) {
    const root = rootIn(arg);
    if (root !== undefined) {
      found.set(root, { kind: 'root', root });
      continue;
    }
    for (const each of await foldersIn(arg, search, options)) {
      const { path, isOnDisk } = each.folder;
      several ||= resolve(path) !== resolve(arg);
      // Of a bundle and a link to it, such as "latest", the bundle's own name is the lasting one.
      const real = isOnDisk ? realpathSync(path) : resolve(path);
      if (!found.has(real) || (isOnDisk && !lstatSync(resolve(path)).isSymbolicLink()))
        found.set(real, { kind: 'bundle', path, ...each });
    }
  }

  const needsOne = options.run !== undefined || options.receipt !== undefined;
  const targets = [...found]
    .filter(([real]) => !(needsOne && options.readsErasures && found.has(parseErasureName(real)?.base ?? '')))
    .map(([, target]) => target);
  if (targets.length > 1 && needsOne) {
    const given = `${targets.length} bundles or roots were given`;
    throw new CliError(
      'usage',
      options.run === undefined
        ? `--receipt is one file, but ${given}; use --receipts`
        : `--run names one run, but ${given}; give only that run's, as in ${shellWord(targetName(targets[0]!))}`,
    );
  }
  if (options.passedOver === undefined) {
    passOverReceipts(
      args,
      [...found.values()].map((target) => receiptPathOf(target, options)),
      passedOver,
    );
    passedOver.end();
  }
  const given = args.filter((arg) => isReceipt(arg) && !REPLACED.test(arg)).map(placeOf);
  return {
    targets,
    several,
    passedOver: passedOver.paths,
    unreadZips,
    receipts: [...given, ...search.receipts],
  };
}

/** Those among the arguments that are not in use. */
export function passOverReceipts(
  args: readonly string[],
  used: readonly string[],
  passedOver: PassedOver,
): void {
  const own = new Set(used.map((path) => resolve(path)));
  for (const path of args.filter(isReceipt)) {
    if (!own.has(resolve(path.replace(REPLACED, '').replace(/-marks$/, ''))))
      passedOver.add(
        path,
        `${path} is the receipt of no bundle or root that was given; --receipt names one to use`,
      );
  }
}

function placeOf(path: string): Place {
  return { parent: new DiskFolder(dirname(path)), name: basename(path) };
}

function rootIn(arg: string): string | undefined {
  // A bundle may be named after its root. Taking it for the bare root would leave its files unchecked.
  if (existsSync(arg)) return undefined;
  const root = normaliseDigest(arg);
  if (root !== undefined || !/^\s*[0-9a-f]{32,}\s*$/i.test(arg)) return root;
  throw new CliError(
    'no_bundle',
    `${arg.trim()} is no folder, and has ${arg.trim().length} hex digits where a root has 64`,
  );
}

async function foldersIn(
  path: string,
  search: EvidenceSearch,
  { readsZips, mayBeEmpty }: TargetOptions,
): Promise<FoundFolder[]> {
  const file = zipAround(path) ?? path;
  const piped = readsZips ? pipedZip(file) : undefined;
  const zip = piped ?? (isFolder(file) ? undefined : placeOf(file));
  if (zip && !(readsZips && (await isZip(zip)))) {
    const hint = readsZips && /trust/i.test(basename(file)) ? '; a trust file goes after --trust' : '';
    throw needsFolder(file, `a bundle's folder, ${readsZips ? 'a zip, ' : ''}or a folder of bundles${hint}`);
  }
  let folders = await (zip ? search.inZip(zip) : search.inFolder(new DiskFolder(path)));
  if (file !== path) {
    // A zip that cannot be read stands in for whatever was wanted from it.
    folders = folders.filter(
      ({ folder, failure }) => isWithin(folder.path, path) || (failure && isWithin(path, folder.path)),
    );
  }
  if (folders.length > 0) return folders;
  if (existsSync(join(path, JOURNAL_FILE))) throw new CliError('no_bundle', unsealed(path));
  if (mayBeEmpty) return [];
  throw noBundleIn(path);
}

/** For a path such as `runs.zip/4711`, which is how a bundle in a zip is printed. */
function zipAround(path: string): string | undefined {
  if (existsSync(path)) return undefined;
  let above = normalize(path).replace(/[/\\]$/, '');
  while (!existsSync(above) && dirname(above) !== above) above = dirname(above);
  return isZipName(above) && statSync(above).isFile() ? above : undefined;
}

function isWithin(path: string, folder: string): boolean {
  return (resolve(path) + sep).normalize().startsWith((resolve(folder) + sep).normalize());
}

function unsealed(path: string): string {
  if (!existsSync(path)) return `${path} holds a run that was not sealed when it was packed`;
  // Such a run outlives its process, and recovering it would cut it short.
  const mayGoOn = STATE_FOLDERS.some((name) => existsSync(join(dirname(resolve(path)), name)));
  const when = mayGoOn
    ? 'its collector or hook may still add to it, and seals it. If neither will run again'
    : 'if its process has ended';
  return `${path} holds a run that is not sealed; ${when}: holdfast recover ${shellWord(path)}`;
}

/** The path or the root, for messages. */
export function targetName(target: Target): string {
  return target.kind === 'bundle' ? target.path : target.root;
}

export function receiptPathOf(target: Target, options: ReceiptOptions): string {
  return target.kind === 'bundle'
    ? bundleReceiptPath(target.path, options)
    : rootReceiptPath(target.root, options);
}

/** A glob such as `runs/*` catches the receipts that lie beside the bundles. A folder is never passed over. */
function isReceipt(path: string): boolean {
  return isProofName(basename(path)) && statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}
