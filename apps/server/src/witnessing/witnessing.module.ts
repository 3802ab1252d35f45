import { Module, type DynamicModule } from '@nestjs/common';
import { CosigningJob } from './cosigning.job.js';
import { WitnessSettings } from './settings.js';
import { WitnessedCheckpoints } from './witnessed-checkpoints.js';

@Module({})
export class WitnessingModule {
  /** `CosigningJob` exists only on an instance that writes and has witnesses. */
  static forRoot(readOnly: boolean, settings: WitnessSettings): DynamicModule {
    const providers = [
      { provide: WitnessSettings, useValue: settings },
      WitnessedCheckpoints,
      ...(readOnly || settings.file === undefined ? [] : [CosigningJob]),
    ];
    return { module: WitnessingModule, global: true, providers, exports: providers };
  }
}
