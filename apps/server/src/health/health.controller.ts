import { Controller, Get } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import { z } from 'zod';
import { ApiJson, ApiProblems } from '../http/openapi.js';
import { Halt } from '../tree/halt.js';
import { LogHead } from '../tree/log-head.js';

const okSchema = z.object({ ok: z.literal(true) });

@ApiTags('health')
@Controller()
export class HealthController {
  constructor(
    private readonly head: LogHead,
    private readonly halt: Halt,
  ) {}

  @Get('healthz')
  @ApiOperation({ summary: 'Liveness: the process answers' })
  @ApiJson(200, 'Alive', okSchema)
  checkLiveness(): { ok: true } {
    return { ok: true };
  }

  @Get('readyz')
  @ApiOperation({ summary: 'Readiness: the database answers, and agrees with the log' })
  @ApiJson(200, 'Ready', okSchema)
  @ApiProblems('database_unavailable', 'log_halted')
  async checkReadiness(): Promise<{ ok: true }> {
    await this.head.refresh();
    this.halt.check();
    return { ok: true };
  }
}
