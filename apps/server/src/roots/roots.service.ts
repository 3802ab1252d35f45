import { Injectable } from '@nestjs/common';
import type { SignedClaim } from '#anchor';
import { TiledTree } from '#tlog';
import { Database } from '../database/database.js';
import { prependHash, type Anchor, type InclusionJson } from '../entries/anchor-json.js';
import { LookupKeys } from '../entries/lookup-keys.js';
import { invalid, Problem } from '../http/problem.js';
import { ProofsService } from '../proofs/proofs.service.js';
import { Authenticator } from '../recorders/authenticator.js';
import type { Recorder } from '../recorders/recorder.store.js';
import { SignatureLane } from '../recorders/signature-queue.js';
import type { NewEntry, Placement } from '../sequencer/batch.js';
import type { Commit } from '../sequencer/committer.js';
import { Sequencer } from '../sequencer/sequencer.js';
import { toSubmission, type Submission } from '../sequencer/submission.js';
import { LogHead } from '../tree/log-head.js';
import { StoredTiles } from '../tree/stored-tiles.js';
import type { SubmittedRoot } from './submission.schema.js';

/** The entry in a submission's slot: new, the same, or another. */
export interface Anchored {
  readonly outcome: Exclude<Placement['outcome'], 'rate_limited'>;
  readonly anchor: Anchor;
}

export type RootResult = Anchored | Problem;

@Injectable()
export class RootsService {
  private readonly inclusions = new WeakMap<Commit, InclusionJson[]>();

  constructor(
    private readonly authenticator: Authenticator,
    private readonly sequencer: Sequencer,
    private readonly proofs: ProofsService,
    private readonly keys: LookupKeys,
    private readonly head: LogHead,
    private readonly tiles: StoredTiles,
    private readonly database: Database,
  ) {}

  /** `bearer` is the recorder whose token came with the request. */
  async submit(root: SubmittedRoot, bearer: Recorder | undefined): Promise<RootResult> {
    const submission = bearer === undefined ? await this.bySignature(root) : this.byToken(root, bearer);
    if (submission instanceof Problem) return submission;
    const { commit, placements } = await this.sequencer.submit([submission]);
    const placement = placements[0]!;
    return placement.outcome === 'appended'
      ? this.appended(commit, placement)
      : this.notAppended(commit, placement);
  }

  /** Each root gets its own result, in order; one that is already a problem stays so. */
  async submitBatch(
    roots: readonly (SubmittedRoot | Problem)[],
    bearer: Recorder | undefined,
  ): Promise<{ checkpoint: string; results: RootResult[] }> {
    const lane = new SignatureLane();
    const admitted =
      bearer === undefined
        ? await Promise.all(
            roots.map(async (root) => (root instanceof Problem ? root : this.bySignature(root, lane))),
          )
        : roots.map((root) => (root instanceof Problem ? root : this.byToken(root, bearer)));
    const submissions = admitted.filter((item): item is Submission => !(item instanceof Problem));
    if (submissions.length === 0)
      return { checkpoint: this.head.current.checkpoint, results: admitted as Problem[] };

    const { commit, placements } = await this.sequencer.submit(submissions);
    const results: RootResult[] = [];
    let next = 0;
    for (const item of admitted) {
      if (item instanceof Problem) {
        results.push(item);
        continue;
      }
      const placement = placements[next++]!;
      results.push(
        placement.outcome === 'appended'
          ? this.appended(commit, placement)
          : await this.notAppended(commit, placement),
      );
    }
    return { checkpoint: commit.snapshot.checkpoint, results };
  }

  private byToken(root: SubmittedRoot, bearer: Recorder): Submission | Problem {
    if (root.signature !== undefined)
      return invalid('signature', 'cannot come with a token; send one or the other');
    if (root.recorder !== undefined && root.recorder !== bearer.name) {
      return new Problem('forbidden', `the token is recorder ${bearer.name}'s, not ${root.recorder}'s`, {
        member: 'recorder',
      });
    }
    return toSubmission(bearer, claimOf(root, bearer.name), this.keys);
  }

  private async bySignature(root: SubmittedRoot, lane?: SignatureLane): Promise<Submission | Problem> {
    if (root.signature === undefined) return noAuthority();
    const claim = claimOf(root, root.recorder!);
    const recorder = await this.authenticator.bySignature(claim, root.signature, lane);
    return recorder instanceof Problem ? recorder : toSubmission(recorder, claim, this.keys);
  }

  private appended(commit: Commit, { index, entry, text }: NewEntry): Anchored {
    let inclusions = this.inclusions.get(commit);
    if (inclusions === undefined)
      this.inclusions.set(commit, (inclusions = commit.growth.foldProofs('', prependHash)));
    const inclusion = inclusions[index - commit.growth.firstIndex]!;
    return {
      outcome: 'appended',
      anchor: { index, entry, text, inclusion, checkpoint: commit.snapshot.checkpoint },
    };
  }

  private async notAppended(
    { snapshot }: Commit,
    placement: Exclude<Placement, NewEntry>,
  ): Promise<RootResult> {
    if (placement.outcome === 'rate_limited') {
      const { name, ratePerSecond } = placement.recorder;
      return new Problem('rate_limited', `recorder ${name} may add ${ratePerSecond} entries a second`, {
        retryAfter: 1,
      });
    }
    // Not through the readers' connections, which anyone can keep busy.
    const tree = new TiledTree(snapshot.tree.edge, this.tiles.over(this.database.control));
    const anchor = await this.proofs.proveStored(
      { tree, checkpoint: snapshot.checkpoint },
      placement.original,
    );
    return { outcome: placement.outcome, anchor };
  }
}

export function noAuthority(): Problem {
  return new Problem(
    'unauthorized',
    'send a token as "Authorization: Bearer", or recorder and signature in the body',
  );
}

function claimOf({ run, events, root, manifest, signature }: SubmittedRoot, recorder: string): SignedClaim {
  return { recorder, run, events, root, manifest, signature };
}
