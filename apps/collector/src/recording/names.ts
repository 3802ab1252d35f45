import { lstatSync, opendirSync, readdirSync, rmSync } from 'node:fs';
import { Inject, Injectable } from '@nestjs/common';
import { RECEIPT_EXTENSION, RUN_NAME } from '#anchor';
import { JOURNAL_FILE } from '#bundle';
import { folderNameProblem } from '#service';
import { Problem } from '../http/problem.js';
import { Settings } from './settings.js';

/** Gives each name to one run. Names that differ only in case are one name, as they are one folder on some systems. */
@Injectable()
export class Names {
  /** In lower case: the names that a look at the disk would miss, being reserved or spelled with a capital. */
  private readonly held = new Set<string>();

  constructor(@Inject(Settings) private readonly settings: Settings) {
    const folder = opendirSync(settings.out);
    for (let entry; (entry = folder.readSync());) {
      const lower = entry.name.toLowerCase();
      if (lower !== entry.name) this.held.add(lower);
    }
    folder.closeSync();
  }

  /** Why it cannot name a run, as the rest of a sentence; undefined if it can. It never quotes the name. */
  faultOf(name: string): string | undefined {
    const fault = folderNameProblem(name);
    if (fault !== undefined || RUN_NAME.test(this.settings.logNameOf(name))) return fault;
    return "is too long: with the collector's prefix it must have at most 200 characters";
  }

  isTaken(name: string): boolean {
    const lower = name.toLowerCase();
    return [lower, lower + RECEIPT_EXTENSION].some((entry) => this.held.has(entry) || this.exists(entry));
  }

  /** Throws the problem `invalid_name` or `name_taken`. */
  reserve(name: string): void {
    const fault = this.faultOf(name);
    if (fault !== undefined) throw new Problem('invalid_name', `the name ${fault}`, { member: 'name' });
    if (this.isTaken(name)) {
      const detail =
        'a run has that name already, in this or another letter case; choose another, or give none';
      throw new Problem('name_taken', detail, { member: 'name' });
    }
    this.hold(name);
  }

  /** Reserves the first of `name`, `name-2`, `name-3` and so on that is free. */
  reserveNext(name: string): string {
    let free = name;
    // The fault is checked first, so that no path is made of a bad name.
    for (let n = 2; this.faultOf(free) === undefined && this.isTaken(free); n++) free = `${name}-${n}`;
    this.reserve(free);
    return free;
  }

  /** For a run from before a restart, which may have no folder yet. */
  hold(name: string): void {
    this.held.add(name.toLowerCase());
  }

  /** Ends a reservation. The name stays taken if its folder was made. The sealer calls this for what it is given. */
  release(name: string): void {
    const lower = name.toLowerCase();
    if (lower === name || !this.exists(name)) this.held.delete(lower);
  }

  /** Frees the name of a run whose start was cut off before its journal had a line. Other files are left alone. */
  clearUnstarted(name: string): void {
    const folder = this.settings.folderOf(name);
    const entries = this.exists(name) ? readdirSync(folder) : undefined;
    if (entries?.every((entry) => entry === JOURNAL_FILE || entry.startsWith('lock-')))
      rmSync(folder, { recursive: true });
  }

  private exists(entry: string): boolean {
    return lstatSync(this.settings.folderOf(entry), { throwIfNoEntry: false }) !== undefined;
  }
}
