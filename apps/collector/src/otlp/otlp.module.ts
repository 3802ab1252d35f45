import { Module } from '@nestjs/common';
import { OtlpController } from './otlp.controller.js';
import { RunBuilder } from './run-builder.js';
import { TracesService } from './traces.service.js';

@Module({ controllers: [OtlpController], providers: [TracesService, RunBuilder] })
export class OtlpModule {}
