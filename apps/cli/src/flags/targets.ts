import { existsSync, lstatSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { normaliseDigest, RECEIPT_EXTENSION } from '#anchor';
import { BundleError, JOURNAL_FILE } from '#bundle';
import { findBundles, STATE_FOLDERS } from '#bundle/node';
import { shellWord } from '#service/shell-word';
import { CliError } from '../output/failure.js';
import { warn } from '../output/print.js';
import { bundleReceiptPath, rootReceiptPath, type ReceiptOptions } from './receipt-path.js';

const REPLACED = /\.replaced-[0-9a-f]+(?=\.tlog-proof$)/;
/** A collector may have a thousand runs open. */
const MAX_NAMED = 10;

export type Target =
  | { readonly kind: 'bundle'; readonly path: string }
  | { readonly kind: 'root'; readonly root: string };

export interface Targets {
  /** In the order given, each once; never empty, unless that was allowed. */
  readonly targets: readonly Target[];
  /** Whether `--json` lists `results`. For a folder of bundles it does, however few the folder holds. */
  readonly several: boolean;
  /** Unsealed runs, unreadable state folders, and receipts that belong to no target. The first few were named on stderr. */
  readonly passedOver: readonly string[];
}

interface TargetOptions extends ReceiptOptions {
  readonly run?: string;
  /** A folder that has lost all its bundles is audited like any other. */
  readonly mayBeEmpty?: boolean;
}

/** What `<path…|root>` arguments name. `--run` and `--receipt` are refused unless that is one thing. */
export async function resolveTargets(args: readonly string[], options: TargetOptions = {}): Promise<Targets> {
  const named = args.filter((arg) => !isReceipt(arg));
  if (named.length === 0) {
    const cause = args.length === 0 ? 'no bundle or root was given' : 'only receipts were given';
    throw new CliError('no_bundle', `${cause}; give a bundle's folder, a folder of bundles, or a root`);
  }

  const found = new Map<string, Target>();
  const passedOver: string[] = [];
  const passOver = (path: string, why: string): void => {
    passedOver.push(path);
    if (passedOver.length <= MAX_NAMED) warn(`passed over: ${why}`);
  };
  let several = named.length > 1;
  for (const arg of named) {
    // A bundle may be named after its root. Taking it for the bare root would leave its files unchecked.
    const root = existsSync(arg) ? undefined : normaliseDigest(arg);
    if (root !== undefined) {
      found.set(root, { kind: 'root', root });
      continue;
    }
    if (/^\s*[0-9a-f]{32,}\s*$/i.test(arg) && !existsSync(arg)) {
      throw new CliError(
        'no_bundle',
        `${arg.trim()} is no folder, and has ${arg.trim().length} hex digits where a root has 64`,
      );
    }
    const onUnsealed = (folder: string): void => {
      if (folder !== arg) passOver(folder, unsealed(folder));
    };
    const onUnreadableState = (folder: string): void =>
      passOver(folder, `${folder} cannot be read; by its name it is a collector's or a hook's own state`);
    const paths = await findBundles(arg, { onUnsealed, onUnreadableState }).catch((error: unknown) => {
      if (existsSync(join(arg, JOURNAL_FILE))) throw new CliError('no_bundle', unsealed(arg));
      if (options.mayBeEmpty && error instanceof BundleError && error.code === 'not_a_bundle') return [];
      throw error;
    });
    for (const path of paths) {
      several ||= resolve(path) !== resolve(arg);
      // Of a bundle and a link to it, such as "latest", the bundle's own name is the lasting one.
      const real = realpathSync(path);
      if (!found.has(real) || !lstatSync(resolve(path)).isSymbolicLink())
        found.set(real, { kind: 'bundle', path });
    }
  }

  if (found.size > 1 && options.run !== undefined) {
    throw new CliError('usage', `--run names one run, but ${found.size} bundles or roots were given`);
  }
  if (found.size > 1 && options.receipt !== undefined) {
    throw new CliError(
      'usage',
      `--receipt is one file, but ${found.size} bundles or roots were given; use --receipts`,
    );
  }
  const targets = [...found.values()];
  const own = new Set(targets.map((target) => resolve(receiptPathOf(target, options))));
  for (const path of args.filter(isReceipt)) {
    if (!own.has(resolve(path.replace(REPLACED, ''))))
      passOver(
        path,
        `${path} is the receipt of no bundle or root that was given; --receipt names one to use`,
      );
  }
  if (passedOver.length > MAX_NAMED) warn(`passed over: ${passedOver.length - MAX_NAMED} more`);
  return { targets, several, passedOver };
}

function unsealed(path: string): string {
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
  return path.endsWith(RECEIPT_EXTENSION) && statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}
