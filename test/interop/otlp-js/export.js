// Sends one trace through both of OpenTelemetry's HTTP exporters: as JSON to the first URL, and as protobuf to the second.
import { context, SpanStatusCode, trace } from '@opentelemetry/api';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';

const [json, protobuf] = process.argv.slice(2).map((url) => `${url}/v1/traces`);
const exporters = [
  new JsonExporter({ url: json, compression: 'gzip' }),
  new ProtobufExporter({ url: protobuf }),
];
const provider = new BasicTracerProvider({
  spanProcessors: exporters.map((one) => new BatchSpanProcessor(one)),
});
const tracer = provider.getTracer('shop', '1.0');

const root = tracer.startSpan('agent', {
  attributes: { tokens: -12, temperature: 0.7, stops: ['a', 'é'], ok: true },
});
const attributes = {
  'gen_ai.operation.name': 'execute_tool',
  'gen_ai.tool.name': 'refund',
  'gen_ai.tool.call.arguments': '{"order":4711}',
};
const links = [{ context: root.spanContext() }];
const tool = tracer.startSpan(
  'execute_tool refund',
  { attributes, links },
  trace.setSpan(context.active(), root),
);
tool.recordException(new Error('the shop is closed'));
tool.setStatus({ code: SpanStatusCode.ERROR }).end();
root.end();
await provider.shutdown();
console.log(root.spanContext().traceId);
