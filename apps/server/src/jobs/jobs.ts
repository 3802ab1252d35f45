import { hash } from 'node:crypto';
import { Injectable, type BeforeApplicationShutdown, type OnApplicationBootstrap } from '@nestjs/common';
import { Database } from '../database/database.js';
import { LogIdentity } from '../identity/log-identity.js';
import { JobRunner } from './job-runner.js';
import type { Job } from './job.js';

/** The background work of all instances, on BullMQ queues in the log's own database. */
@Injectable()
export class Jobs implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly runners: JobRunner[] = [];

  constructor(
    private readonly database: Database,
    private readonly identity: LogIdentity,
  ) {}

  /** Call from a constructor or from `onModuleInit`. */
  register(job: Job): void {
    // Logs in different schemas of one database share BullMQ's.
    const log = hash('sha256', this.identity.verifierKey).slice(0, 12);
    this.runners.push(new JobRunner(job, `${job.name}.${log}`, this.database));
  }

  onApplicationBootstrap(): void {
    for (const runner of this.runners) runner.start();
  }

  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all(this.runners.map((runner) => runner.stop()));
  }
}
