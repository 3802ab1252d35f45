import { Controller, Get, Res } from '@nestjs/common';
import { ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { LogHead } from '../log/head.js';
import { LogIdentity } from '../log/identity.js';
import { WitnessSettings } from '../witnessing/settings.js';
import { WitnessedCheckpoints } from '../witnessing/witnessed-checkpoints.js';
import { etagOf, isUnchanged, TEXT } from './http/headers.js';
import { ApiProblems, TEXT_CONTENT } from './http/openapi.js';
import { Problem } from './http/problem.js';
import { ApiSettings } from './settings.js';

const ApiCheckpoint = ApiResponse({
  status: 200,
  description: 'A signed note, with an ETag',
  content: TEXT_CONTENT,
});

@ApiTags('checkpoints')
@Controller()
export class CheckpointsController {
  constructor(
    private readonly settings: ApiSettings,
    private readonly witnesses: WitnessSettings,
    private readonly identity: LogIdentity,
    private readonly head: LogHead,
    private readonly witnessed: WitnessedCheckpoints,
  ) {}

  @Get('checkpoint')
  @ApiOperation({ summary: "The newest checkpoint that meets the log's own witness quorum" })
  @ApiCheckpoint
  @ApiProblems('database_unavailable', 'not_witnessed')
  async readCheckpoint(@Res() reply: FastifyReply): Promise<void> {
    const checkpoint = await this.witnessed.published();
    if (checkpoint !== undefined) return sendCheckpoint(reply, checkpoint);
    throw new Problem(
      'not_witnessed',
      "no checkpoint has met the log's witness quorum yet; /checkpoint/latest has the newest",
    );
  }

  @Get('checkpoint/latest')
  @ApiOperation({ summary: 'The newest checkpoint, witnessed or not' })
  @ApiCheckpoint
  @ApiProblems('database_unavailable')
  async readLatestCheckpoint(@Res() reply: FastifyReply): Promise<void> {
    sendCheckpoint(reply, (await this.head.refresh()).checkpoint);
  }

  @Get('trust')
  @ApiOperation({ summary: 'A trust file for this log, to be compared out of band before use' })
  @ApiResponse({ status: 200, description: 'A C2SP tlog-policy', content: TEXT_CONTENT })
  readTrustFile(@Res() reply: FastifyReply): void {
    // Never from the Host header, which is the caller's to choose.
    const url = this.settings.publicUrl ?? this.settings.localUrl(reply.request.socket.localPort);
    reply.type(TEXT).send(this.identity.trustFile(url, this.witnesses.file));
  }
}

function sendCheckpoint(reply: FastifyReply, checkpoint: string): void {
  const etag = etagOf(checkpoint);
  reply.headers({ etag, 'cache-control': 'no-cache' });
  if (isUnchanged(reply.request, etag)) reply.code(304).send();
  else reply.type(TEXT).send(checkpoint);
}
