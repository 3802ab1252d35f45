import { Module } from '@nestjs/common';
import { RunRegistry } from './run-registry.js';
import { RunStore } from './run-store.js';
import { RunsController } from './runs.controller.js';
import { RunsService } from './runs.service.js';

@Module({
  controllers: [RunsController],
  providers: [RunStore, RunRegistry, RunsService],
  exports: [RunRegistry],
})
export class RunsModule {}
