import { Injectable } from '@nestjs/common';
import { newToken } from '#anchor';
import { MacKey } from '../log/keys.js';
import type { Queries } from '../storage/connections.js';
import { Database } from '../storage/database.js';
import { Authenticator } from './auth/authenticator.js';
import {
  hashToken,
  insertCredential,
  insertRecorder,
  readRecorder,
  readRecorders,
  revokeCredentials,
  updateRate,
  type Recorder,
} from './auth/recorder.store.js';
import { invalid, Problem } from './http/problem.js';
import type { IssuedCredential, ListedRecorder, NewRecorder, RecorderRate } from './recorders.schema.js';

@Injectable()
export class RecordersService {
  constructor(
    private readonly database: Database,
    private readonly macKey: MacKey,
    private readonly authenticator: Authenticator,
  ) {}

  add({ name, publicKey, ratePerSecond }: NewRecorder): Promise<IssuedCredential> {
    return this.database.control.transaction(async (transaction) => {
      const kind = publicKey === undefined ? 'token' : 'key';
      const recorder = await insertRecorder(transaction, { name, kind, ratePerSecond });
      if (recorder !== undefined) return this.issue(transaction, recorder, publicKey);
      throw new Problem('name_taken', `there is already a recorder ${name}, and names are never reused`, {
        member: 'name',
      });
    });
  }

  async addCredential(name: string, publicKey: string | undefined): Promise<IssuedCredential> {
    const recorder = await this.named(name);
    if (recorder.kind === 'key' && publicKey === undefined) {
      throw invalid('publicKey', `is required: recorder ${name} has keys, and so can have no token`);
    }
    if (recorder.kind === 'token' && publicKey !== undefined) {
      throw invalid('publicKey', `must be left out: recorder ${name} has tokens, and so can have no key`);
    }
    return this.issue(this.database.control, recorder, publicKey);
  }

  /** With no id, all of the recorder's credentials. */
  async revoke(name: string, id?: string): Promise<void> {
    if ((await revokeCredentials(this.database.control, await this.named(name), id)) === 0) {
      throw new Problem('not_found', `recorder ${name} has no credential ${id}`);
    }
    await this.authenticator.forget();
  }

  /** Null for no limit. */
  async setRate(name: string, ratePerSecond: number | null): Promise<RecorderRate> {
    await updateRate(this.database.control, await this.named(name), ratePerSecond);
    await this.authenticator.forget();
    return { name, ratePerSecond: ratePerSecond ?? undefined };
  }

  async list(): Promise<ListedRecorder[]> {
    return (await readRecorders(this.database.control)).map(({ recorder, credentials }) => ({
      name: recorder.name,
      kind: recorder.kind,
      ratePerSecond: recorder.ratePerSecond ?? undefined,
      createdAt: recorder.createdAt.toISOString(),
      credentials: credentials.map(({ id, material, createdAt, revokedAt }) => ({
        id,
        publicKey: recorder.kind === 'key' ? material : undefined,
        createdAt: createdAt.toISOString(),
        revokedAt: revokedAt?.toISOString(),
      })),
    }));
  }

  private async issue(
    queries: Queries,
    recorder: Recorder,
    publicKey: string | undefined,
  ): Promise<IssuedCredential> {
    const token = publicKey === undefined ? newToken() : undefined;
    const credential = await insertCredential(queries, this.macKey, recorder, publicKey ?? hashToken(token!));
    if (credential !== undefined) return { name: recorder.name, credential, token };
    throw new Problem('conflict', `recorder ${recorder.name} has, or once had, this key`, {
      member: 'publicKey',
    });
  }

  private async named(name: string): Promise<Recorder> {
    const recorder = await readRecorder(this.database.control, name);
    if (recorder === undefined) throw new Problem('not_found', `there is no recorder ${name}`);
    return recorder;
  }
}
