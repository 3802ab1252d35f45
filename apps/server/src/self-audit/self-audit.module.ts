import { Module } from '@nestjs/common';
import { EntriesModule } from '../entries/entries.module.js';
import { JobsModule } from '../jobs/jobs.module.js';
import { DamageWatch } from './damage-watch.js';
import { Inspector } from './inspector.js';
import { SelfAudit } from './self-audit.js';

@Module({
  imports: [EntriesModule, JobsModule],
  providers: [DamageWatch, Inspector, SelfAudit],
  exports: [SelfAudit],
})
export class SelfAuditModule {}
