// An export request as the spans to spool, by trace, and the count of those that cannot be.
import { hash } from 'node:crypto';
import { formatWireJson } from '#recorder';
import { Problem } from '../http/problem.js';
import { forEachPaced } from './pace.js';
import { MAX_SPAN_WEIGHT, weightOf, type SpooledSpan, type SpooledSource } from './spool.js';
import { MAX_BODY_BYTES, type PartialSuccess } from './wire/http.js';
import { malformed, messagesIn, tooLarge, type Message } from './wire/message.js';
import { hasRemoteParent, readResource, readScope, readSpan } from './wire/span.js';

/** For a resource, and for a scope. Each is copied into every trace that has a span of it. */
const MAX_SOURCE_LENGTH = 2 ** 16;
const MAX_SPANS = 100_000;
const MAX_CAUSES = 5;

export class Batch {
  readonly traces = new Map<string, SpooledSpan[]>();
  private rejected = 0;
  private copied = 0;
  private readonly causes = new Set<string>();

  /** Throws a problem if the request as a whole is malformed. A bad span costs only itself. */
  static async read(request: Message): Promise<Batch> {
    const batch = new Batch();
    if ('resource_spans' in request)
      batch.reject(0, 'resource_spans was ignored, since the names in OTLP/JSON are in lowerCamelCase');
    await forEachPaced(batch.spansIn(request), ([span, source]) =>
      batch.orReject(1, () => batch.add(span, source)),
    );
    return batch;
  }

  get partialSuccess(): PartialSuccess | undefined {
    return this.causes.size === 0
      ? undefined
      : { rejected: this.rejected, message: [...this.causes].join('; ') };
  }

  reject(spans: number, cause: string): void {
    this.rejected += spans;
    if (this.causes.size < MAX_CAUSES) this.causes.add(cause);
  }

  /** A fault in a resource or a scope is the whole request's. */
  private *spansIn(request: Message): Generator<[Message, SpooledSource]> {
    let count = 0;
    for (const resourceSpans of messagesIn(request, 'resourceSpans')) {
      const resource = formatWireJson(readResource(resourceSpans));
      for (const scopeSpans of messagesIn(resourceSpans, 'scopeSpans')) {
        const spans = messagesIn(scopeSpans, 'spans');
        if (spans.length === 0) continue;
        if ((count += spans.length) > MAX_SPANS) throw tooLarge(`has more than ${MAX_SPANS} spans`);
        const scope = formatWireJson(readScope(scopeSpans));
        const source = this.orReject(spans.length, () => sourceOf(resource, scope));
        if (source === undefined) continue;
        this.countCopyOf(source);
        for (const span of spans) yield [span, source];
      }
    }
  }

  /** Else a small request could fill the disk, with one large resource and a tiny span for each of many traces. */
  private countCopyOf({ json }: SpooledSource): void {
    if ((this.copied += json.length) > MAX_BODY_BYTES)
      throw tooLarge(
        `is larger than ${MAX_BODY_BYTES} bytes once each trace has its own copy of the resource`,
      );
  }

  private add(message: Message, source: SpooledSource): void {
    const span = readSpan(message);
    const json = formatWireJson(span);
    const weight = weightOf(json);
    if (weight > MAX_SPAN_WEIGHT)
      throw malformed(
        `a span is larger than ${MAX_SPAN_WEIGHT / 2 ** 20} MiB; set OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT to shorten it`,
      );
    if (!this.traces.has(span.trace_id)) this.traces.set(span.trace_id, []);
    const spans = this.traces.get(span.trace_id)!;
    if (spans.at(-1)?.source !== source) this.countCopyOf(source);
    spans.push({
      id: span.span_id,
      parent: span.parent_span_id,
      isParentRemote: hasRemoteParent(span),
      start: span.start_time_unix_nano,
      // 28 bits, which V8 keeps without an allocation. It only has to notice an id that is used twice by mistake.
      digest: Number.parseInt(hash('sha256', json).slice(0, 7), 16),
      weight,
      source,
      json,
    });
  }

  private orReject<Result>(spans: number, read: () => Result): Result | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof Problem && error.code === 'invalid_request')) throw error;
      this.reject(spans, error.message);
      return undefined;
    }
  }
}

function sourceOf(resource: string, scope: string): SpooledSource {
  if (Math.max(resource.length, scope.length) > MAX_SOURCE_LENGTH)
    throw malformed(`a resource or a scope is larger than ${MAX_SOURCE_LENGTH / 1024} KiB`);
  const json = `"resource":${resource},"scope":${scope}`;
  const id = hash('sha256', json, 'buffer').toString('hex', 0, 16);
  return { id, json: `{${json}}` };
}
