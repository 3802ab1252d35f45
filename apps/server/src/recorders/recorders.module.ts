import { Module } from '@nestjs/common';
import { Authenticator } from './authenticator.js';
import { RecordersController } from './recorders.controller.js';
import { RecordersService } from './recorders.service.js';

@Module({
  controllers: [RecordersController],
  providers: [Authenticator, RecordersService],
  exports: [Authenticator],
})
export class RecordersModule {}
