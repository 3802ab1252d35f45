import { Module, type DynamicModule } from '@nestjs/common';
import { SelfAuditModule } from '../self-audit/self-audit.module.js';
import { SequencerModule } from '../sequencer/sequencer.module.js';
import { InstanceMetrics } from './instance.metrics.js';
import { MetricsController } from './metrics.controller.js';
import { Metrics } from './metrics.js';
import { WitnessMetrics } from './witness.metrics.js';
import { WriterMetrics } from './writer.metrics.js';

@Module({ controllers: [MetricsController], providers: [Metrics, InstanceMetrics, WitnessMetrics] })
export class MetricsModule {
  static forRoot(readOnly: boolean, health: DynamicModule): DynamicModule {
    if (readOnly) return { module: MetricsModule, imports: [health] };
    return {
      module: MetricsModule,
      imports: [health, SequencerModule, SelfAuditModule],
      providers: [WriterMetrics],
    };
  }
}
