import { Controller, Get, Res } from '@nestjs/common';
import { ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { TEXT_CONTENT } from '../http/openapi.js';
import { Metrics } from './metrics.js';

@ApiTags('health')
@Controller()
export class MetricsController {
  constructor(private readonly metrics: Metrics) {}

  @Get('metrics')
  @ApiOperation({ summary: "This instance's metrics, for Prometheus" })
  @ApiResponse({ status: 200, description: "Prometheus's text format, version 0.0.4", content: TEXT_CONTENT })
  async getMetrics(@Res() reply: FastifyReply): Promise<void> {
    const text = await this.metrics.scrape();
    reply.type(this.metrics.contentType).send(text);
  }
}
