import { Module } from '@nestjs/common';
import { EntriesModule } from '../entries/entries.module.js';
import { ProofsModule } from '../proofs/proofs.module.js';
import { RecordersModule } from '../recorders/recorders.module.js';
import { SequencerModule } from '../sequencer/sequencer.module.js';
import { HotRoute } from './hot-route.js';
import { RootRequests } from './root-requests.js';
import { RootsController } from './roots.controller.js';
import { RootsService } from './roots.service.js';

@Module({
  imports: [EntriesModule, ProofsModule, RecordersModule, SequencerModule],
  controllers: [RootsController],
  providers: [RootsService, RootRequests, HotRoute],
})
export class RootsModule {}
