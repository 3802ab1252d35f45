import { Module } from '@nestjs/common';
import { LogIdentity } from '../identity/log-identity.js';
import { EntriesController } from './entries.controller.js';
import { EntriesService } from './entries.service.js';
import { EntryChecker } from './entry-checker.js';
import { LookupKeys } from './lookup-keys.js';

@Module({
  controllers: [EntriesController],
  providers: [
    EntriesService,
    EntryChecker,
    {
      provide: LookupKeys,
      inject: [LogIdentity],
      useFactory: (log: LogIdentity) => new LookupKeys(log.lookupSalt),
    },
  ],
  exports: [EntriesService, EntryChecker, LookupKeys],
})
export class EntriesModule {}
