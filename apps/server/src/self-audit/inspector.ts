import { Injectable } from '@nestjs/common';
import { TlogError, verifyCheckpoint, type TiledTree, type TreeHead } from '#tlog';
import { Database } from '../database/database.js';
import { LookupKeys } from '../entries/lookup-keys.js';
import { LogIdentity } from '../identity/log-identity.js';
import { NO_BLOCK, tileDamage, type Damage } from '../tree/halt.js';
import { SigningHead } from '../tree/signing-head.js';
import { Inspection } from './inspection.js';
import { findStrayRow, readStoredCheckpoint } from './self-audit.store.js';

export interface Survey {
  /** Of the newest tree that the log's key vouches for. */
  readonly inspection: Inspection;
  /** In the tree's last tiles, the stored checkpoint, or rows outside the tree. */
  readonly damage: Damage | undefined;
}

/** Begins inspections. It signs nothing, so it works while the log is halted. */
@Injectable()
export class Inspector {
  constructor(
    private readonly database: Database,
    private readonly identity: LogIdentity,
    private readonly head: SigningHead,
    private readonly keys: LookupKeys,
  ) {}

  async survey(): Promise<Survey> {
    const { background } = this.database;
    // Read before the head, which then covers it.
    const checkpoint = await readStoredCheckpoint(background);
    let inspection = new Inspection(this.head.current.tree.edge, background, this.keys);
    try {
      inspection = new Inspection(await this.head.committedEdge(background), background, this.keys);
      const stray = await findStrayRow(background);
      const cause = stray
        ? `${stray} is stored, but is not part of the tree`
        : await this.checkCheckpoint(checkpoint, inspection.tree);
      return { inspection, damage: cause === undefined ? undefined : { block: NO_BLOCK, cause } };
    } catch (error) {
      return { inspection, damage: tileDamage(error) };
    }
  }

  private async checkCheckpoint(
    stored: { size: number; note: string } | undefined,
    tree: TiledTree,
  ): Promise<string | undefined> {
    if (stored === undefined) return 'the stored checkpoint is missing';
    let signed: TreeHead;
    try {
      signed = verifyCheckpoint(stored.note, this.identity.ownTrust);
    } catch (error) {
      if (!(error instanceof TlogError)) throw error;
      return 'the stored checkpoint is not one that this log signed';
    }
    if (signed.size !== stored.size) return `the stored checkpoint's size column should be ${signed.size}`;
    if (await tree.extends(signed)) return undefined;
    return `the tree of size ${tree.size} does not contain the stored checkpoint of size ${signed.size}`;
  }
}
