import { Module, type DynamicModule } from '@nestjs/common';
import { Clock } from './clock.js';
import { Committer } from './committer.js';
import { Entries } from './entries.js';
import { LookupKeys } from './entry.store.js';
import { Halt } from './halt.js';
import { HeadFollower } from './head-follower.js';
import { HeadPoller } from './head-poller.js';
import { LogHead, ReadOnlyHead } from './head.js';
import { LogIdentity } from './identity.js';
import { Publisher } from './publisher.js';
import { Sequencer } from './sequencer.js';
import { StoredTiles } from './tiles.js';
import { WritePause } from './write-pause.js';

const READING = [
  Halt,
  WritePause,
  StoredTiles,
  Entries,
  {
    provide: LookupKeys,
    inject: [LogIdentity],
    useFactory: (identity: LogIdentity) => new LookupKeys(identity.lookupSalt),
  },
];
const WRITING = [Sequencer, Committer, Clock, HeadFollower, HeadPoller];

@Module({})
export class LogModule {
  static forRoot(readOnly: boolean): DynamicModule {
    const head = readOnly ? ReadOnlyHead : Publisher;
    const providers = [
      ...READING,
      head,
      { provide: LogHead, useExisting: head },
      ...(readOnly ? [] : WRITING),
    ];
    return { module: LogModule, global: true, providers, exports: providers };
  }
}
