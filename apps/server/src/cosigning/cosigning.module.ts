import { Module, type DynamicModule } from '@nestjs/common';
import type { Config } from '../config.js';
import { JobsModule } from '../jobs/jobs.module.js';
import { CosigningJob } from './cosigning.job.js';
import { WitnessedCheckpoints } from './witnessed-checkpoints.js';

@Module({})
export class CosigningModule {
  /** `CosigningJob` exists only on an instance that writes and has witnesses. */
  static forRoot({ readOnly, witnesses }: Config): DynamicModule {
    const asks = !readOnly && witnesses !== undefined;
    const providers = asks ? [WitnessedCheckpoints, CosigningJob] : [WitnessedCheckpoints];
    return {
      module: CosigningModule,
      global: true,
      imports: asks ? [JobsModule] : [],
      providers,
      exports: providers,
    };
  }
}
