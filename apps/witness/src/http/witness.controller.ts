import { isUtf8 } from 'node:buffer';
import { Body, Controller, Get, Header, HttpCode, Inject, Param, Post } from '@nestjs/common';
import { Cosigner } from '../cosigning/cosigner.js';
import { Refusal } from '../cosigning/refusal.js';

@Controller()
export class WitnessController {
  constructor(@Inject(Cosigner) private readonly cosigner: Cosigner) {}

  @Post('add-checkpoint')
  @HttpCode(200)
  addCheckpoint(@Body() body: Buffer = Buffer.alloc(0)): Promise<string> {
    if (!isUtf8(body)) throw new Refusal('malformed_request', 'the body is not UTF-8');
    return this.cosigner.addCheckpoint(body.toString());
  }

  @Get(':originHash/checkpoint')
  @Header('Access-Control-Allow-Origin', '*')
  checkpoint(@Param('originHash') originHash: string): string {
    return this.cosigner.latestNote(originHash.toLowerCase());
  }

  @Get('healthz')
  health(): string {
    if (this.cosigner.canStore) return 'ok\n';
    throw new Refusal('cannot_store', 'the last write to the data folder failed');
  }
}
