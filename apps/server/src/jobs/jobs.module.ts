import { Module } from '@nestjs/common';
import { Jobs } from './jobs.js';
import { UpkeepJob } from './upkeep.job.js';

@Module({ providers: [Jobs, UpkeepJob], exports: [Jobs] })
export class JobsModule {}
