import { Module, type DynamicModule } from '@nestjs/common';
import { EntriesModule } from '../entries/entries.module.js';
import { SequencerModule } from '../sequencer/sequencer.module.js';
import { HealthController } from './health.controller.js';
import { Readiness } from './readiness.js';
import { WriteProbe } from './write-probe.js';

@Module({ controllers: [HealthController], providers: [Readiness], exports: [Readiness] })
export class HealthModule {
  static forRoot(readOnly: boolean): DynamicModule {
    if (readOnly) return { module: HealthModule };
    return { module: HealthModule, imports: [EntriesModule, SequencerModule], providers: [WriteProbe] };
  }
}
