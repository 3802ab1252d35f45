import { Module } from '@nestjs/common';
import { EntriesModule } from '../entries/entries.module.js';
import { TilesController } from './tiles.controller.js';
import { TilesService } from './tiles.service.js';

@Module({ imports: [EntriesModule], controllers: [TilesController], providers: [TilesService] })
export class TilesModule {}
