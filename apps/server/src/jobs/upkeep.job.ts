import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import type { Job } from './job.js';
import { Jobs } from './jobs.js';

const INTERVAL_MS = 5000;

/** Vacuums and checkpoints the embedded database. A Postgres server does its own. */
@Injectable()
export class UpkeepJob implements Job {
  readonly name = 'upkeep';

  constructor(
    private readonly database: Database,
    jobs: Jobs,
  ) {
    if (database.embedded) jobs.register(this);
  }

  async run(): Promise<number> {
    await this.database.upkeep();
    return INTERVAL_MS;
  }
}
