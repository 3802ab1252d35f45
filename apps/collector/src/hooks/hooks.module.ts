import { Module } from '@nestjs/common';
import { RunsModule } from '../runs/runs.module.js';
import { ConversationsService } from './conversations.service.js';
import { HooksController } from './hooks.controller.js';

@Module({ imports: [RunsModule], controllers: [HooksController], providers: [ConversationsService] })
export class HooksModule {}
