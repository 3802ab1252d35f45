import { Controller, Get, Header, Inject } from '@nestjs/common';
import { ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import { Registry } from 'prom-client';
import { RouteOptions } from '../http/route-options.js';
import { Metrics } from './metrics.js';

@ApiTags('Operations')
@Controller()
export class OpsController {
  constructor(@Inject(Metrics) private readonly source: Metrics) {}

  @Get('healthz')
  @RouteOptions({ needsNoToken: true })
  @ApiOperation({ summary: 'Whether the collector answers', security: [] })
  @ApiResponse({ status: 200, description: 'It does, whether or not the log is reachable' })
  health(): string {
    return 'ok\n';
  }

  @Get('metrics')
  @Header('content-type', Registry.PROMETHEUS_CONTENT_TYPE)
  @ApiOperation({ summary: 'Metrics' })
  @ApiResponse({ status: 200, description: "In Prometheus's text format" })
  metrics(): Promise<string> {
    return this.source.registry.metrics();
  }
}
