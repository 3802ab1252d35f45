// One trace: which spans it has had, whether it is whole, and its spools. In the state folder, `traces-v1` holds
// `open/<trace id>.<number>` for each spool, with `.hidden` after it for a hidden run's, and `sealed/<trace id>` with what must outlast them.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { logger } from '#service';
import { HIDDEN_SUFFIX, Spool, type Ending, type SpanHead, type SpooledSpan } from './spool.js';

/** Of a trace's sealed spans, the latest so many are known if they come again. */
const MAX_REMEMBERED_SPANS = 100_000;

export interface TraceFolders {
  readonly open: string;
  readonly sealed: string;
}

interface SealedPart {
  readonly run: string;
  readonly hasRoot: boolean;
  readonly hasRemoteParent: boolean;
  /** A hidden run's have no digest, since a guess of a span's content could be tested against it. */
  readonly spans: readonly (readonly [id: string, digest: number | null])[];
}

export class Trace {
  /** Oldest first. Only the last one can still take spans. */
  readonly spools: Spool[] = [];
  /** The run that has its earlier spans. */
  lastRun: string | undefined;
  /** By span id, oldest first. */
  private readonly digests: Map<string, number | null>;
  /** Parents that are in a sender's own process, and so will come. */
  private readonly awaited = new Set<string>();
  private hasRoot: boolean;
  private hasRemoteParent: boolean;
  private nextSpool = 1;

  constructor(
    readonly id: string,
    private readonly folders: TraceFolders,
    private readonly hide: boolean,
  ) {
    const sealed = readSealed(join(folders.sealed, id));
    this.lastRun = sealed?.run;
    this.hasRoot = sealed?.hasRoot ?? false;
    this.hasRemoteParent = sealed?.hasRemoteParent ?? false;
    this.digests = new Map(sealed?.spans);
  }

  /** A remote parent may never come here, so its child counts as the root once no other span lacks its parent. */
  get isComplete(): boolean {
    return this.hasRoot || (this.hasRemoteParent && this.awaited.size === 0);
  }

  get knownSpans(): number {
    return this.digests.size;
  }

  /** For each spool of an earlier process, in the order of their numbers. */
  restore(number: number, isHidden: boolean): void {
    const spool = this.spoolAt(number, isHidden);
    spool.restore((span) => this.note(span));
    const isSealed = spool.name !== undefined && spool.name === this.lastRun;
    if (spool.spans === 0 || isSealed) return spool.remove();
    this.end('continued');
    this.spools.push(spool);
  }

  /** The spans that it has not had, and how many others reuse an id with other content. */
  sift(spans: readonly SpooledSpan[]): { fresh: SpooledSpan[]; conflicts: number } {
    const fresh = new Map<string, SpooledSpan>();
    let conflicts = 0;
    for (const span of spans) {
      const earlier = this.digests.has(span.id) ? this.digests.get(span.id) : fresh.get(span.id)?.digest;
      if (earlier === undefined) fresh.set(span.id, span);
      else if (earlier !== null && earlier !== span.digest) conflicts++;
    }
    return { fresh: [...fresh.values()], conflicts };
  }

  /** If it throws, the first of them may have been added. */
  add(spans: readonly SpooledSpan[]): void {
    for (let left = spans; left.length > 0;) {
      const last = this.spools.at(-1);
      const isHidden = this.hide || last?.isHidden === true;
      const spool = last === undefined || last.ending ? this.spoolAt(this.nextSpool, isHidden) : last;
      let count: number;
      try {
        count = spool.append(left);
      } catch (error) {
        if (spool !== last) spool.remove();
        throw error;
      }
      if (spool !== last) this.spools.push(spool);
      for (const span of left.slice(0, count)) this.note(span);
      left = left.slice(count);
      if (left.length > 0) this.end('continued');
    }
  }

  /** Further spans go to another run. */
  end(ending: Ending = this.isComplete ? 'complete' : 'abandoned'): void {
    const last = this.spools.at(-1);
    if (last) last.ending ??= ending;
  }

  /** For when the oldest spool has its bundle. Its spans' ids are saved first, so that no crash forgets them. */
  dropSealedSpool(): void {
    const [spool, ...later] = this.spools;
    const kept = later.reduce((sum, { spans }) => sum + spans, MAX_REMEMBERED_SPANS);
    for (const id of this.digests.keys()) {
      if (this.digests.size <= kept) break;
      this.digests.delete(id);
    }
    const spans = [...this.digests].slice(0, this.digests.size - (kept - MAX_REMEMBERED_SPANS));
    const isHidden = this.hide || spool!.isHidden;
    if (isHidden) for (const [id] of spans) this.digests.set(id, null);
    const sealed: SealedPart = {
      run: spool!.name!,
      hasRoot: this.hasRoot,
      // The parents that an abandoned run lacked are not saved, so only a root can make its trace whole.
      hasRemoteParent: this.hasRemoteParent && spool!.ending !== 'abandoned',
      spans: spans.map(([id, digest]) => [id, isHidden ? null : digest]),
    };
    const path = join(this.folders.sealed, this.id);
    writeFileSync(`${path}.tmp`, JSON.stringify(sealed), { mode: 0o600 });
    renameSync(`${path}.tmp`, path);
    spool!.remove();
    this.lastRun = sealed.run;
    this.spools.shift();
  }

  private spoolAt(number: number, isHidden: boolean): Spool {
    this.nextSpool = number + 1;
    return new Spool(join(this.folders.open, `${this.id}.${number}${isHidden ? HIDDEN_SUFFIX : ''}`));
  }

  private note({ id, parent, isParentRemote, digest }: SpanHead): void {
    this.digests.set(id, digest);
    this.awaited.delete(id);
    if (parent === undefined) this.hasRoot = true;
    else if (isParentRemote) this.hasRemoteParent = true;
    else if (!this.digests.has(parent)) this.awaited.add(parent);
  }
}

function readSealed(path: string): SealedPart | undefined {
  if (!existsSync(path)) return undefined;
  const text = readFileSync(path, 'utf8');
  try {
    return JSON.parse(text) as SealedPart;
  } catch {
    // It is not synced, so a loss of power can leave it empty.
    logger.warn({ path }, 'the list of sealed spans is damaged, so one that comes again is recorded again');
    return undefined;
  }
}
