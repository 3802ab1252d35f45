// Puts an erasure beside its run, and in the run's log. Each step can be repeated after a kill.
import { existsSync, lstatSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { RECEIPT_EXTENSION } from '#anchor';
import { erasureName, erasureRunName, parseErasureName, type FormattedBundle } from '#bundle';
import { ClientError, LogClient, LogUnavailableError, type LogClientOptions } from '#client';
import { renameDurablySync, writeDurablySync } from '#service/durable-file';
import type { StoredErasure } from './erasure-bundle.js';
import { ErasureError } from './request.js';
import { writeFolder } from './write-folder.js';

/** Of the run that is erased from. */
export interface RunSeal {
  readonly origin: string;
  readonly recorder: string;
  readonly run?: string;
}

/** Where a run's erasures and their receipts go. Only the holder of the run's lock may use it. */
export class ErasureFolders {
  constructor(
    private readonly base: string,
    private readonly staging: string,
    private readonly receipts?: string,
  ) {}

  write(bundle: FormattedBundle): string {
    const path = this.freePath(1);
    writeFolder(path, bundle.files, this.staging);
    return path;
  }

  renumber(path: string): string {
    const next = this.freePath(numberOf(path) + 1);
    renameDurablySync(path, next);
    return next;
  }

  /** In one step, so that a kill leaves no half of a bundle. */
  remove(path: string): void {
    renameSync(path, this.staging);
    rmSync(this.staging, { recursive: true });
  }

  saveReceipt(path: string, receipt: string): void {
    writeDurablySync(this.receiptPath(path), receipt, 0o666);
  }

  private receiptPath(path: string): string {
    return (this.receipts === undefined ? path : join(this.receipts, basename(path))) + RECEIPT_EXTENSION;
  }

  private freePath(from: number): string {
    for (let n = from; ; n++) {
      const path = erasureName(this.base, n);
      if (!lstatSync(path, { throwIfNoEntry: false }) && !existsSync(this.receiptPath(path))) return path;
    }
  }
}

/** The log that the credential is for. */
export class ErasureLog {
  #ready?: Promise<{ options: LogClientOptions; origin?: string }>;

  constructor(private readonly settings: () => LogClientOptions) {}

  /**
   * The bundle is on disk before the log hears of it, so the log never has an erasure that nobody can show.
   * `pending` is this very erasure, where an earlier try left it. `taken` are the names that other erasures have.
   */
  async seal(
    bundle: FormattedBundle,
    seal: RunSeal,
    folders: ErasureFolders,
    pending: string | undefined,
  ): Promise<{ path: string; taken: string[] }> {
    const client = await this.clientFor(seal);
    const taken: string[] = [];
    for (let path = pending ?? folders.write(bundle); ; path = folders.renumber(path)) {
      const run = erasureRunName(seal.run, numberOf(path));
      try {
        const { receipt } = await client.anchor({ run, root: bundle.root, manifest: bundle.manifestHash });
        folders.saveReceipt(path, receipt);
        return { path, taken };
      } catch (error) {
        if (!(error instanceof ClientError)) throw error;
        // Another copy of the run was erased from under this name.
        if (error.code === 'conflict') {
          taken.push(run!);
          continue;
        }
        if (error.kind === 'request' && pending === undefined) folders.remove(path);
        throw error;
      }
    }
  }

  async has({ given, bundle }: StoredErasure, seal: RunSeal): Promise<boolean> {
    const query = {
      root: bundle.root,
      recorder: seal.recorder,
      run: erasureRunName(seal.run, numberOf(given.path)),
    };
    return (await (await this.clientFor(seal)).findSeal(query)) !== undefined;
  }

  async receiptOf(index: number, seal: RunSeal): Promise<string | undefined> {
    return (await (await this.clientFor(seal)).getEntry(index))?.receipt;
  }

  /** The log refuses what it sends if the credential is another recorder's. */
  private async clientFor({ origin, recorder }: RunSeal): Promise<LogClient> {
    const log = await (this.#ready ??= this.identify());
    if (log.origin === undefined || log.origin === origin) return new LogClient({ ...log.options, recorder });
    throw new ErasureError(
      'wrong_log',
      `it is sealed in the log ${origin}, and an erasure counts only there, but the log to write to is ${log.origin}`,
    );
  }

  private async identify(): Promise<{ options: LogClientOptions; origin?: string }> {
    const options = this.settings();
    try {
      return { options, origin: (await new LogClient(options).latestCheckpoint()).origin };
    } catch (error) {
      // A proxy may let only submissions through; the erasure is verified all the same.
      if (error instanceof LogUnavailableError && error.code === 'log_unreadable') return { options };
      throw error;
    }
  }
}

export function numberOf(path: string): number {
  return parseErasureName(path)!.n;
}
