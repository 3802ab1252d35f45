import { applyDecorators, Body, Controller, Headers, HttpCode, Inject, Param, Post } from '@nestjs/common';
import { ApiBody, ApiHeader, ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { z } from 'zod';
import { checkBody, readJson } from '../http/body.js';
import { ApiProblems, openApiSchema } from '../http/openapi.js';
import {
  callNumberOf,
  callSchema,
  decisionSchema,
  keyOf,
  noteSchema,
  outcomeOf,
  resultSchema,
  sealedSchema,
  sealSchema,
  startedSchema,
  startSchema,
} from './requests.js';
import { RunsService } from './runs.service.js';

const KEY = 'idempotency-key';
type RawBody = Buffer | undefined;

function Operation(summary: string, body: z.ZodType, status: number, reply?: z.ZodType): MethodDecorator {
  return applyDecorators(
    HttpCode(status),
    ApiOperation({ summary }),
    ApiBody({ schema: openApiSchema(body), required: !body.safeParse({}).success }),
    ApiResponse({ status, description: 'It is recorded', schema: reply && openApiSchema(reply) }),
  );
}

const Keyed = (): MethodDecorator =>
  ApiHeader({
    name: KEY,
    required: false,
    description: 'A repeat with this key adds nothing, and gets the first reply',
  });

@ApiTags('Runs')
@ApiProblems(
  'invalid_request',
  'unauthorized',
  'forbidden',
  'too_large',
  'unwritable',
  'unavailable',
  'shutting_down',
)
@Controller('runs')
export class RunsController {
  constructor(@Inject(RunsService) private readonly runs: RunsService) {}

  @Post()
  @Operation('Start a run, with new budgets', startSchema, 201, startedSchema)
  @Keyed()
  @ApiProblems('invalid_request', 'invalid_name', 'name_taken', 'key_reused', 'too_many_runs', 'log_refused')
  startRun(@Body() body: RawBody, @Headers(KEY) key?: string): Promise<object> {
    return this.runs.start(checkBody(startSchema, readJson(body)), keyOf(key));
  }

  @Post(':id/calls')
  @Operation('Ask whether a tool may run', callSchema, 200, decisionSchema)
  @Keyed()
  @ApiProblems('no_such_run', 'run_sealed', 'run_full', 'policy_changed', 'key_reused', 'too_many_open_calls')
  requestCall(@Param('id') id: string, @Body() body: RawBody, @Headers(KEY) key?: string): Promise<object> {
    return this.runs.request(id, this.read(callSchema, body, id), keyOf(key));
  }

  @Post(':id/calls/:call')
  @Operation("Report a tool's result", resultSchema, 204)
  @ApiProblems('no_such_run', 'no_such_call', 'run_sealed', 'not_allowed', 'other_answer')
  answerCall(@Param('id') id: string, @Param('call') call: string, @Body() body: RawBody): Promise<void> {
    return this.runs.answer(id, callNumberOf(call), outcomeOf(this.read(resultSchema, body, id)));
  }

  @Post(':id/notes')
  @Operation('Record a step with no call', noteSchema, 204)
  @Keyed()
  @ApiProblems('no_such_run', 'run_sealed', 'run_full', 'key_reused')
  addNote(@Param('id') id: string, @Body() body: RawBody, @Headers(KEY) key?: string): Promise<void> {
    return this.runs.note(id, this.read(noteSchema, body, id), keyOf(key));
  }

  @Post(':id/seal')
  @Operation('Write the bundle and anchor it', sealSchema, 200, sealedSchema)
  @ApiProblems('no_such_run')
  sealRun(@Param('id') id: string, @Body() body: RawBody): Promise<object> {
    this.read(sealSchema, body, id);
    return this.runs.seal(id);
  }

  /** An agent's errors often quote the URL, and so the id, which must not reach the bundle. */
  private read<Shape extends z.ZodObject>(schema: Shape, body: RawBody, id: string): z.input<Shape> {
    return checkBody(schema, readJson(body, this.runs.checkId(id)));
  }
}
