import { hash } from 'node:crypto';
import {
  Inject,
  Injectable,
  Optional,
  type BeforeApplicationShutdown,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { LogIdentity } from '../../log/identity.js';
import { Database } from '../../storage/database.js';
import { CosigningJob } from '../../witnessing/cosigning.job.js';
import { SelfAudit } from '../self-audit/self-audit.js';
import { JobRunner, type Job } from './job-runner.js';

const MAINTENANCE_INTERVAL_MS = 5000;

/** The background work of all instances, on BullMQ queues in the log's own database. */
@Injectable()
export class Jobs implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly runners: JobRunner[];

  constructor(
    database: Database,
    identity: LogIdentity,
    selfAudit: SelfAudit,
    @Optional() @Inject(CosigningJob) cosigning?: CosigningJob,
  ) {
    const jobs: Job[] = [selfAudit];
    if (cosigning !== undefined) jobs.push(cosigning);
    if (database.embedded) jobs.push(maintenanceJob(database));
    // Logs in different schemas of one database share BullMQ's.
    const log = hash('sha256', identity.verifierKey).slice(0, 12);
    this.runners = jobs.map((job) => new JobRunner(job, `${job.name}.${log}`, database));
  }

  onApplicationBootstrap(): void {
    for (const runner of this.runners) runner.start();
  }

  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all(this.runners.map((runner) => runner.stop()));
  }
}

/** Vacuums and checkpoints the embedded database. A Postgres server does its own. */
function maintenanceJob(database: Database): Job {
  // The name is that of its queue in existing databases.
  return { name: 'upkeep', run: () => database.maintain().then(() => MAINTENANCE_INTERVAL_MS) };
}
