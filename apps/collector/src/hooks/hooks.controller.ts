import { Body, Controller, Headers, HttpCode, Inject, Post, Res } from '@nestjs/common';
import { ApiBody, ApiHeader, ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { MAX_EVENT_BYTES } from '#hooks';
import { checkBody, readJson } from '../http/body.js';
import { ApiProblems, openApiSchema } from '../http/openapi.js';
import { RouteOptions } from '../http/route-options.js';
import { keyOf } from '../runs/requests.js';
import { ConversationsService, type Delivery } from './conversations.service.js';
import { hookSchema, recordedSchema } from './requests.js';

const KEY = 'idempotency-key';
/** A reply that says "not yet" lets the hook tell a slow approver from a collector that hangs. */
const LONGEST_WAIT_MS = 2000;
const ENVELOPE_BYTES = 2 ** 16;

@ApiTags('Hooks')
@Controller('hooks')
export class HooksController {
  constructor(@Inject(ConversationsService) private readonly conversations: ConversationsService) {}

  @Post()
  @HttpCode(200)
  @RouteOptions({ bodyLimit: MAX_EVENT_BYTES + ENVELOPE_BYTES })
  @ApiOperation({ summary: 'Record an event of a coding agent, as "holdfast hook --collector" sends it' })
  @ApiBody({ schema: openApiSchema(hookSchema) })
  @ApiHeader({ name: KEY, required: false, description: 'A repeat with this key adds nothing' })
  @ApiResponse({ status: 200, description: 'It is on disk', schema: openApiSchema(recordedSchema) })
  @ApiResponse({ status: 202, description: 'Only with a key: there is no verdict yet, so send it again' })
  @ApiProblems('invalid_request', 'invalid_name', 'unauthorized', 'forbidden', 'too_large', 'key_reused')
  async recordHookEvent(
    @Body() body: Buffer | undefined,
    @Res({ passthrough: true }) reply: FastifyReply,
    @Headers(KEY) header?: string,
  ): Promise<object> {
    const delivery = checkBody(hookSchema, readJson(body)) as Delivery;
    const key = keyOf(header);
    const recording = this.conversations.record(delivery, key);
    const recorded = await (key === undefined ? recording : within(LONGEST_WAIT_MS, recording));
    if (recorded !== undefined)
      return { recorded: delivery.event.kind, ...recorded.verdict, notice: recorded.notice };
    reply.status(202);
    return {};
  }
}

async function within<Value>(milliseconds: number, work: Promise<Value>): Promise<Value | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<undefined>(
    (resolve) => (timer = setTimeout(() => resolve(undefined), milliseconds)),
  );
  return Promise.race([work, timeout]).finally(() => clearTimeout(timer));
}
