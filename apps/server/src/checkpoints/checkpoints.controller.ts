import { Controller, Get, Res } from '@nestjs/common';
import { ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Config } from '../config.js';
import { WitnessedCheckpoints } from '../cosigning/witnessed-checkpoints.js';
import { trustFileFor } from '../data-folder/client-files.js';
import { etagOf, isUnchanged, TEXT } from '../http/headers.js';
import { ApiProblems, TEXT_CONTENT } from '../http/openapi.js';
import { LogIdentity } from '../identity/log-identity.js';
import { LogHead } from '../tree/log-head.js';

const ApiCheckpoint = ApiResponse({
  status: 200,
  description: 'A signed note, with an ETag',
  content: TEXT_CONTENT,
});

@ApiTags('checkpoints')
@Controller()
export class CheckpointsController {
  constructor(
    private readonly config: Config,
    private readonly identity: LogIdentity,
    private readonly head: LogHead,
    private readonly witnessed: WitnessedCheckpoints,
  ) {}

  @Get('checkpoint')
  @ApiOperation({ summary: "The newest checkpoint that meets the log's own witness quorum" })
  @ApiCheckpoint
  @ApiProblems('database_unavailable', 'not_witnessed')
  async readCheckpoint(@Res() reply: FastifyReply): Promise<void> {
    sendCheckpoint(reply, await this.witnessed.published());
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
    const url = this.config.publicUrl ?? this.config.localUrl(reply.request.socket.localPort);
    reply.type(TEXT).send(trustFileFor(this.identity.key, url, this.config.witnesses));
  }
}

function sendCheckpoint(reply: FastifyReply, checkpoint: string): void {
  const etag = etagOf(checkpoint);
  reply.headers({ etag, 'cache-control': 'no-cache' });
  if (isUnchanged(reply.request, etag)) reply.code(304).send();
  else reply.type(TEXT).send(checkpoint);
}
