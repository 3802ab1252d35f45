// The collector, with 1,000 traces open: how fast it takes spans, and then how fast it seals and anchors the traces.
import { readdirSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { startCollector } from '../../support/collector-process.js';
import {
  exportRequest,
  newTraceId,
  postOtlp,
  span,
  spanId,
  toolAttributes,
  toProtobuf,
} from '../../support/otlp.js';
import { figure } from '../report.js';
import { startHoldfast } from '../systems/holdfast.js';
import { cpuSeconds, peakMegabytes } from '../usage.js';

const TRACES = 1000;
/** An exporter's default is 512. Each span of a batch is of another trace, which is the worst case. */
const BATCH = 500;
const EXPORTERS = 4;
const MAX_SPANS = 1_000_000;
const SEAL_LIMIT_MS = 900_000;
const PLACEHOLDER = 0x7777_7777;
const TEXT = 'The parcel left the depot on Monday, and the carrier has no later scan of it. '.repeat(3);

function attributesOf(index) {
  const shared = { 'gen_ai.conversation.id': `conversation-${index}`, 'gen_ai.agent.name': 'support' };
  if (index % 2 === 0) {
    const tool = toolAttributes(
      'orders.search',
      { query: TEXT, limit: 10 },
      JSON.stringify({ hits: [TEXT, TEXT] }),
    );
    return { ...shared, ...tool, 'gen_ai.tool.call.id': `call_${index}` };
  }
  const messages = (role) => JSON.stringify([{ role, parts: [{ type: 'text', content: TEXT }] }]);
  return {
    ...shared,
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': 'openai',
    'gen_ai.request.model': 'mock',
    'gen_ai.request.temperature': 0.7,
    'gen_ai.response.finish_reasons': ['stop'],
    'gen_ai.usage.input_tokens': 812,
    'gen_ai.usage.output_tokens': 64,
    'gen_ai.input.messages': messages('user'),
    'gen_ai.output.messages': messages('assistant'),
  };
}

/** Encoded once, since the generator shares the cores. Each use gets a copy with other span ids. */
function batchOf(traces, first) {
  const spans = traces.map((id, i) =>
    span(id, PLACEHOLDER, { start: 2, attributes: attributesOf(first + i) }),
  );
  const body = toProtobuf(exportRequest(spans));
  const placeholder = Buffer.from(spanId(PLACEHOLDER), 'hex');
  const offsets = [];
  for (let at = body.indexOf(placeholder); at >= 0; at = body.indexOf(placeholder, at + 8)) offsets.push(at);
  return (number) => {
    const copy = Buffer.from(body);
    for (const at of offsets) copy.writeUInt32BE(number, at + 4);
    return copy;
  };
}

export async function otlp(bench) {
  const { report, options } = bench;
  const { log } = await startHoldfast(bench);
  const collector = await startCollector({ log, flags: ['--idle', '0'] });
  bench.defer(() => collector.remove());
  const traces = Array.from({ length: TRACES }, newTraceId);
  const batches = Array.from({ length: TRACES / BATCH }, (_, i) =>
    batchOf(traces.slice(i * BATCH, (i + 1) * BATCH), i * BATCH),
  );
  async function send(body) {
    const reply = await postOtlp(collector, body);
    report.failed ||= reply.status !== 200 || reply.body.length > 0;
  }

  let sent = 0;
  async function load(seconds) {
    const [before, started, cpu] = [sent, performance.now(), cpuSeconds(collector.pid)];
    const exporter = async () => {
      while (performance.now() - started < seconds * 1000 && sent * BATCH < MAX_SPANS) {
        const number = sent++;
        await send(batches[number % batches.length](2 + Math.floor(number / batches.length)));
      }
    };
    await Promise.all(Array.from({ length: EXPORTERS }, exporter));
    const spans = (sent - before) * BATCH;
    const micros = ((cpuSeconds(collector.pid) - cpu) * 1e6) / spans;
    return { rate: (spans * 1000) / (performance.now() - started), micros };
  }
  await load(bench.warmup);
  const { rate, micros } = await load(options.seconds);
  const size = `${figure(batches[0](2).length / BATCH)} bytes a span, ${figure(micros)} µs of CPU`;
  report.value('OTLP with 1,000 traces open: spans acknowledged', '/s', rate, size);
  const openMegabytes = peakMegabytes(collector.pid);

  const [started, cpu] = [performance.now(), cpuSeconds(collector.pid)];
  await send(toProtobuf(exportRequest(traces.map((id) => span(id, 1)))));
  const anchored = () => readdirSync(collector.out).filter((name) => name.endsWith('.tlog-proof')).length;
  const waits = [];
  while (anchored() < TRACES && performance.now() - started < SEAL_LIMIT_MS) {
    const asked = performance.now();
    await send(Buffer.alloc(0));
    waits.push(performance.now() - asked);
    await setTimeout(100);
  }
  report.failed ||= anchored() < TRACES;
  const [seconds, spans] = [(performance.now() - started) / 1000, sent * BATCH + TRACES];
  const cost = `${figure(((cpuSeconds(collector.pid) - cpu) * 1e6) / spans)} µs of CPU a span`;
  report.value(
    'OTLP: traces sealed and anchored',
    '/s',
    TRACES / seconds,
    `${figure(spans / TRACES)} spans each`,
  );
  report.value('OTLP: spans sealed and anchored', '/s', spans / seconds, cost);
  waits.sort((a, b) => a - b);
  const longest = `at most ${figure(waits.at(-1))} ms`;
  report.value('OTLP: median wait of a request during those seals', ' ms', waits[waits.length >> 1], longest);
  const before = `${figure(openMegabytes)} MB before the seals`;
  report.value("OTLP: the collector's peak memory", ' MB', peakMegabytes(collector.pid), before);
}
