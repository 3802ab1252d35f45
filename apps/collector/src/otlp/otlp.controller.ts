import type { Server } from 'node:http';
import { applyDecorators, Controller, Inject, Post, Req, Res, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import {
  ApiBody,
  ApiConsumes,
  ApiExcludeEndpoint,
  ApiOperation,
  ApiResponse,
  ApiTags,
} from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { logger, Semaphore, ThrottledWarning } from '#service';
import { Problem } from '../http/problem.js';
import { RouteOptions } from '../http/route-options.js';
import { Batch } from './batch.js';
import { TracesService } from './traces.service.js';
import { JSON_TYPE, MAX_BODY_BYTES, PROTOBUF, readRequest, sendStatus, sendSuccess } from './wire/http.js';
import { messageIn, messagesIn, type Message } from './wire/message.js';
import type { Signal } from './wire/protobuf.js';

/** A decoded request takes several times its size in memory. */
const DECODED_AT_ONCE = 2;
const METRIC_TYPES = ['gauge', 'sum', 'histogram', 'exponentialHistogram', 'summary'];

const NOT_RECORDED = {
  logs:
    'Holdfast records traces, and discards logs; set OTEL_LOGS_EXPORTER=none. If prompts and replies are in these ' +
    'logs, OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY puts them on the spans',
  metrics: 'Holdfast records traces, and discards metrics; set OTEL_METRICS_EXPORTER=none',
} as const;

function OtlpRoute(signal: Signal, summary: string): MethodDecorator {
  return applyDecorators(
    Post(signal),
    RouteOptions({ bodyLimit: MAX_BODY_BYTES, sendProblem: sendStatus }),
    ApiOperation({ summary }),
    ApiConsumes(PROTOBUF, JSON_TYPE),
    ApiBody({ description: "OTLP's export request, gzipped or not", schema: { type: 'object' } }),
    ApiResponse({
      status: 200,
      description: "OTLP's export response, whose partial success counts what was rejected",
    }),
    ApiResponse({
      status: '4XX',
      description: 'A google.rpc.Status. Only after 429 is the request to be sent again',
    }),
    ApiResponse({ status: 503, description: 'A google.rpc.Status. Send the request again' }),
  );
}

@ApiTags('OpenTelemetry')
@Controller('v1')
export class OtlpController implements OnModuleInit {
  private readonly slots = new Semaphore(DECODED_AT_ONCE);
  private readonly warned = new Set<string>();
  /** Some exporters never show a partial success. */
  private readonly rejections = new ThrottledWarning('spans were rejected, and are in no run');

  constructor(
    @Inject(TracesService) private readonly traces: TracesService,
    @Inject(HttpAdapterHost) private readonly host: HttpAdapterHost,
  ) {}

  /** A gRPC client cannot read an answer in HTTP/1.1, so only the log can say what is wrong. */
  onModuleInit(): void {
    (this.host.httpAdapter.getHttpServer() as Server).on(
      'clientError',
      (error: Error & { rawPacket?: Buffer }) => {
        if (error.rawPacket?.toString('latin1', 0, 14) === 'PRI * HTTP/2.0')
          this.warnOnce(
            'a client spoke HTTP/2, as gRPC exporters do; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf',
          );
      },
    );
  }

  @OtlpRoute('traces', 'Record spans, each trace as an observed run')
  async exportTraces(@Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    const partial = await this.read('traces', request, async (message) => {
      const batch = await Batch.read(message);
      await this.traces.accept(batch);
      return batch.partialSuccess;
    });
    if (partial) this.rejections.report(partial.message);
    sendSuccess(reply, 'traces', partial);
  }

  @OtlpRoute('logs', 'Discard logs, and say so')
  async exportLogs(@Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    const records = await this.read('logs', request, (message) =>
      within([message], 'resourceLogs', 'scopeLogs', 'logRecords'),
    );
    this.discard(reply, 'logs', records.length);
  }

  @OtlpRoute('metrics', 'Discard metrics, and say so')
  async exportMetrics(@Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    const points = await this.read('metrics', request, (message) => {
      const metrics = within([message], 'resourceMetrics', 'scopeMetrics', 'metrics');
      const data = metrics.flatMap((metric) =>
        METRIC_TYPES.filter((type) => type in metric).map((type) => messageIn(metric[type], type)),
      );
      return within(data, 'dataPoints');
    });
    this.discard(reply, 'metrics', points.length);
  }

  /** Exporters add the signal's path to the general endpoint, and show the user only the status. */
  @Post('traces/v1/:signal')
  @ApiExcludeEndpoint()
  explainDoubledPath(): never {
    const message = 'an exporter added its path to /v1/traces; leave that off OTEL_EXPORTER_OTLP_ENDPOINT';
    this.warnOnce(message);
    throw new Problem('not_found', message);
  }

  private read<Result>(
    signal: Signal,
    { headers, body }: FastifyRequest,
    use: (message: Message) => Result | Promise<Result>,
  ): Promise<Result> {
    return this.slots.run(async () => use(await readRequest(signal, headers, body as Buffer | undefined)));
  }

  /** One variable sends all signals here. A 404 would fill the agent's terminal with errors, and a plain 200 would lie. */
  private discard(reply: FastifyReply, signal: keyof typeof NOT_RECORDED, rejected: number): void {
    const message = NOT_RECORDED[signal];
    if (rejected > 0) this.warnOnce(message);
    sendSuccess(reply, signal, rejected > 0 ? { rejected, message } : undefined);
  }

  private warnOnce(message: string): void {
    if (!this.warned.has(message)) logger.warn(message);
    this.warned.add(message);
  }
}

function within(messages: Message[], ...path: string[]): Message[] {
  return path.reduce((holders, name) => holders.flatMap((holder) => messagesIn(holder, name)), messages);
}
