import { Module, type DynamicModule } from '@nestjs/common';
import { CheckpointsModule } from './checkpoints/checkpoints.module.js';
import { Config } from './config.js';
import { CosigningModule } from './cosigning/cosigning.module.js';
import { DataFolder } from './data-folder/data-folder.js';
import { Database } from './database/database.js';
import { EntriesModule } from './entries/entries.module.js';
import { HealthModule } from './health/health.module.js';
import { Traffic } from './http/traffic.js';
import { LogIdentity } from './identity/log-identity.js';
import { LogKey } from './identity/log-key.js';
import type { OpenLog } from './identity/open-log.js';
import { JobsModule } from './jobs/jobs.module.js';
import { MetricsModule } from './metrics/metrics.module.js';
import { PageModule } from './page/page.module.js';
import { ProofsModule } from './proofs/proofs.module.js';
import { ReadOnlyModule } from './roots/read-only.module.js';
import { RootsModule } from './roots/roots.module.js';
import { SelfAuditModule } from './self-audit/self-audit.module.js';
import type { Storage } from './storage.js';
import { TilesModule } from './tiles/tiles.module.js';
import { TreeModule } from './tree/tree.module.js';

/** What was opened before Nest starts, for every module to inject. */
@Module({})
class OpenedModule {}

@Module({})
export class AppModule {
  static forLog(
    { config, files, database }: Storage,
    { identity, key }: OpenLog,
    traffic: Traffic,
  ): DynamicModule {
    const providers = [
      { provide: Config, useValue: config },
      { provide: DataFolder, useValue: files },
      { provide: Database, useValue: database },
      { provide: LogIdentity, useValue: identity },
      { provide: Traffic, useValue: traffic },
      ...(key === undefined ? [] : [{ provide: LogKey, useValue: key }]),
    ];
    const health = HealthModule.forRoot(config.readOnly);
    return {
      module: AppModule,
      imports: [
        { module: OpenedModule, global: true, providers, exports: providers },
        TreeModule.forRoot(config.readOnly),
        CosigningModule.forRoot(config),
        config.readOnly ? ReadOnlyModule : RootsModule,
        ProofsModule,
        EntriesModule,
        CheckpointsModule,
        TilesModule,
        health,
        PageModule,
        ...(config.readOnly ? [] : [JobsModule, SelfAuditModule]),
        MetricsModule.forRoot(config.readOnly, health),
      ],
    };
  }
}
