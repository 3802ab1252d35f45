import { Module } from '@nestjs/common';
import { EntriesModule } from '../entries/entries.module.js';
import { Committer } from './committer.js';
import { Sequencer } from './sequencer.js';

@Module({ imports: [EntriesModule], providers: [Committer, Sequencer], exports: [Sequencer] })
export class SequencerModule {}
