import { Module, type DynamicModule } from '@nestjs/common';
import { HooksModule } from '../hooks/hooks.module.js';
import type { Metrics } from '../ops/metrics.js';
import { OpsController } from '../ops/ops.controller.js';
import { OtlpModule } from '../otlp/otlp.module.js';
import { RecordingModule } from '../recording/recording.module.js';
import type { Settings } from '../recording/settings.js';
import { RunsModule } from '../runs/runs.module.js';

@Module({ imports: [RunsModule, OtlpModule, HooksModule], controllers: [OpsController] })
export class AppModule {
  static for(settings: Settings, metrics: Metrics): DynamicModule {
    return { module: AppModule, imports: [RecordingModule.for(settings, metrics)] };
  }
}
