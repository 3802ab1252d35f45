import type { InspectedBundle } from './bundle-inspector.js';
import { isInWindow, type LoggedRun, type Scope } from './scope.js';

/** Looks runs up by what a bundle shows. In each answer, those inside the window come first. */
export class RunFinder {
  readonly open: readonly LoggedRun[];
  private readonly runs = new Map<string, LoggedRun[]>();

  constructor(
    runs: readonly LoggedRun[],
    private readonly scope: Scope,
  ) {
    const ordered = runs.toSorted((a, b) => Number(isInWindow(b, scope)) - Number(isInWindow(a, scope)));
    this.open = ordered.filter(({ seal }) => seal === undefined);
    for (const run of ordered) {
      if (run.name !== undefined) this.file(`name ${run.name.split('/').at(-1)}`, run);
      if (run.seal === undefined) continue;
      const { root, manifest } = run.seal.entry;
      this.file(`root ${root}`, run);
      this.file(`content ${root} ${manifest}`, run);
      if (manifest !== undefined) this.file(`manifest ${manifest}`, run);
    }
  }

  /** Those whose names end in the folder's, and of them the ones that agree furthest with the folders above it. */
  named({ segments }: InspectedBundle): readonly LoggedRun[] {
    const { runPrefix } = this.scope;
    const runs = this.find('name', segments.at(-1));
    const scores = runs.map(({ name }) => {
      const parts = name!.slice(runPrefix === undefined ? 0 : runPrefix.length + 1).split('/');
      let shared = 0;
      while (shared < parts.length && parts.at(-1 - shared) === segments.at(-1 - shared)) shared++;
      return shared + (runPrefix !== undefined && shared === parts.length ? 0.5 : 0);
    });
    const best = scores.reduce((a, b) => Math.max(a, b), 0);
    return runs.filter((_run, i) => scores[i] === best);
  }

  /** Sealed with this root and this very manifest, or with none if none is given. */
  withContent(root: string | undefined, manifest: string | undefined): readonly LoggedRun[] {
    return this.find('content', root && `${root} ${manifest}`);
  }

  /** All whose seals the bundle fits. */
  fitting({ inspection, manifest }: InspectedBundle): readonly LoggedRun[] {
    const exact = this.withContent(inspection?.root, manifest);
    return manifest === undefined ? exact : exact.concat(this.withContent(inspection?.root, undefined));
  }

  find(kind: 'name' | 'root' | 'manifest' | 'content', value: string | undefined): readonly LoggedRun[] {
    return (value !== undefined && this.runs.get(`${kind} ${value}`)) || [];
  }

  private file(key: string, run: LoggedRun): void {
    const runs = this.runs.get(key);
    if (runs === undefined) this.runs.set(key, [run]);
    else runs.push(run);
  }
}

export function fitsSeal({ inspection, manifest }: InspectedBundle, { seal }: LoggedRun): boolean {
  if (seal === undefined || seal.entry.root !== inspection?.root) return false;
  return seal.entry.manifest === undefined || seal.entry.manifest === manifest;
}

/** The events that the run's marks vouch for in this bundle; undefined if one within its length is off its chain. */
export function markedEvents({ inspection }: InspectedBundle, { marks }: LoggedRun): number | undefined {
  let covered = 0;
  for (const { entry } of marks) {
    if (inspection !== undefined && entry.events! > inspection.events) continue;
    if (inspection?.stateAt(entry.events!) !== entry.root) return undefined;
    covered = Math.max(covered, entry.events!);
  }
  return covered;
}
