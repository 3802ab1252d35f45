import { Injectable } from '@nestjs/common';
import type { Entry, SignedClaim } from '#anchor';
import { TiledTree, type Growth } from '#tlog';
import { toSubmission, type NewEntry, type Placement, type Submission } from '../log/batch.js';
import type { Commit } from '../log/committer.js';
import { LookupKeys } from '../log/entry.store.js';
import { LogHead } from '../log/head.js';
import { Sequencer } from '../log/sequencer.js';
import { StoredTiles } from '../log/tiles.js';
import { Database } from '../storage/database.js';
import {
  anchorJson,
  batchedAnchorJson,
  prependHash,
  type Accepted,
  type Anchor,
  type InclusionJson,
} from './anchor-json.js';
import { Authenticator } from './auth/authenticator.js';
import { allows, outOfScope, type Bearer } from './auth/bearer.js';
import { SignatureGroup } from './auth/signature-queue.js';
import type { BatchResult } from './batch-json.js';
import { invalid, Problem } from './http/problem.js';
import { ProofsService } from './proofs.service.js';
import { noAuthority, type SubmittedRoot } from './roots.schema.js';
import { ApiSettings } from './settings.js';

/** Takes valid submissions from their recorder to the sequencer, and gives each its anchor or its problem. */
@Injectable()
export class RootsService {
  private readonly provers = new WeakMap<Commit, (index: number) => InclusionJson>();

  constructor(
    private readonly authenticator: Authenticator,
    private readonly sequencer: Sequencer,
    private readonly proofs: ProofsService,
    private readonly keys: LookupKeys,
    private readonly head: LogHead,
    private readonly tiles: StoredTiles,
    private readonly database: Database,
    private readonly settings: ApiSettings,
  ) {}

  /** With no token, each submission must be signed. */
  bearerOf(token: string | undefined): Promise<Bearer> | undefined {
    return token === undefined ? undefined : this.authenticator.byToken(token);
  }

  /** `bearer` is what the request's token may do. */
  async submit(root: SubmittedRoot, bearer: Bearer | undefined): Promise<Accepted> {
    const submission = bearer === undefined ? await this.bySignature(root) : this.byToken(root, bearer);
    if (submission instanceof Problem) throw submission;
    const { commit, placements } = await this.sequencer.submit([submission]);
    const placement = placements[0]!;
    if (placement.outcome === 'appended') return this.appended(commit, placement);
    const result = await this.notAppended(commit, placement, anchorJson);
    if (result instanceof Problem) throw result;
    return result;
  }

  /** Each root gets its own result, in order; one that is already a problem stays so. */
  async submitBatch(
    roots: readonly (SubmittedRoot | Problem)[],
    bearer: Bearer | undefined,
  ): Promise<{ checkpoint: string; results: BatchResult[]; growth?: Growth }> {
    const group = new SignatureGroup();
    const admitted =
      bearer === undefined
        ? await Promise.all(
            roots.map(async (root) => (root instanceof Problem ? root : this.bySignature(root, group))),
          )
        : roots.map((root) => (root instanceof Problem ? root : this.byToken(root, bearer)));
    const submissions = admitted.filter((item): item is Submission => !(item instanceof Problem));
    if (submissions.length === 0) {
      const results = admitted as Problem[];
      // The reply holds the checkpoint, which a private log shows to no stranger.
      if (bearer === undefined && this.settings.isPrivate)
        throw results.find(({ code }) => code === 'unauthorized') ?? noAuthority();
      return { checkpoint: this.head.current.checkpoint, results };
    }

    const { commit, placements } = await this.sequencer.submit(submissions);
    const results: BatchResult[] = [];
    let next = 0;
    for (const item of admitted) {
      if (item instanceof Problem) {
        results.push(item);
        continue;
      }
      const placement = placements[next++]!;
      results.push(
        placement.outcome === 'appended'
          ? placement
          : await this.notAppended(commit, placement, batchedAnchorJson),
      );
    }
    return { checkpoint: commit.snapshot.checkpoint, results, growth: commit.growth };
  }

  private byToken(root: SubmittedRoot, { recorder, scope }: Bearer): Submission | Problem {
    if (root.signature !== undefined)
      return invalid('signature', 'cannot come with a token; send one or the other');
    if (root.recorder !== undefined && root.recorder !== recorder.name) {
      return new Problem('forbidden', `the token is recorder ${recorder.name}'s, not ${root.recorder}'s`, {
        member: 'recorder',
      });
    }
    if (scope !== undefined && !allows(scope, root.run))
      return outOfScope(scope, root.run ?? 'a root with no run name', 'run');
    return toSubmission(recorder, claimOf(root, recorder.name), this.keys);
  }

  private async bySignature(root: SubmittedRoot, group?: SignatureGroup): Promise<Submission | Problem> {
    if (root.signature === undefined) return noAuthority();
    const claim = claimOf(root, root.recorder!);
    const recorder = await this.authenticator.bySignature(claim, root.signature, group);
    return recorder instanceof Problem ? recorder : toSubmission(recorder, claim, this.keys);
  }

  /** The proofs of a commit's entries come from the tiles that it touched, with no further read. */
  private appended(commit: Commit, { index, entry, text }: NewEntry): Accepted {
    let prove = this.provers.get(commit);
    if (prove === undefined) this.provers.set(commit, (prove = commit.growth.prover('', prependHash)));
    const inclusion = prove(index);
    return { status: 201, anchor: { index, entry, text, inclusion, checkpoint: commit.snapshot.checkpoint } };
  }

  /** `toJson` writes the original's anchor into a conflict. */
  private async notAppended(
    { snapshot }: Commit,
    placement: Exclude<Placement, NewEntry>,
    toJson: (anchor: Anchor) => string,
  ): Promise<Accepted | Problem> {
    if (placement.outcome === 'rate_limited') {
      const { name, ratePerSecond } = placement.recorder;
      return new Problem('rate_limited', `recorder ${name} may add ${ratePerSecond} entries a second`);
    }
    // Not through the readers' connections, which anyone can keep busy.
    const tree = new TiledTree(snapshot.tree.edge, this.tiles.over(this.database.control));
    const anchor = await this.proofs.proveStored(
      { tree, checkpoint: snapshot.checkpoint },
      placement.original,
    );
    if (placement.outcome === 'repeat') return { status: 200, anchor };
    return conflict(placement.outcome, anchor.entry, toJson(anchor));
  }
}

function claimOf({ run, events, root, manifest, signature }: SubmittedRoot, recorder: string): SignedClaim {
  return { recorder, run, events, root, manifest, signature };
}

function conflict(code: 'conflict' | 'run_sealed', original: Entry, anchor: string): Problem {
  const { recorder, run, events, root, manifest, time } = original;
  const at = new Date(time).toISOString();
  const fact =
    events === undefined
      ? `sealed at ${at} with root ${root} and ${manifest === undefined ? 'no manifest' : `manifest ${manifest}`}`
      : `marked after ${events} events at ${at} with root ${root}`;
  const rule =
    code === 'run_sealed' ? 'a sealed run takes no new mark' : 'one run has one root, so use a new run name';
  return new Problem(code, `run ${recorder}/${run} was ${fact}; ${rule}`, { anchor: JSON.parse(anchor) });
}
