import { Module, type DynamicModule } from '@nestjs/common';
import { Metrics } from '../ops/metrics.js';
import { Names } from './names.js';
import { OpenRuns } from './open-runs.js';
import { Sealer } from './sealer.js';
import { Settings } from './settings.js';

/** What the run API, traces and hooks share. It is global, so none of them imports it. */
@Module({})
export class RecordingModule {
  static for(settings: Settings, metrics: Metrics): DynamicModule {
    const providers = [
      { provide: Settings, useValue: settings },
      { provide: Metrics, useValue: metrics },
      Names,
      OpenRuns,
      Sealer,
    ];
    return { module: RecordingModule, global: true, providers, exports: providers };
  }
}
