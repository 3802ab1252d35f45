// Which spans are calls, and where each convention keeps their arguments and results.
import { parseWireJson, type Outcome } from '#recorder';
import { measureJson } from './wire/message.js';
import type { Attributes, Span, SpanEvent } from './wire/span.js';

/** Longer names are cut. The span's note has them whole. */
const MAX_NAME_LENGTH = 200;
/** Deeper JSON stays text, which a bundle holds whole. */
const MAX_PARSED_DEPTH = 32;
/** What OpenInference writes in place of content that it was told to hide. */
const REDACTED = '__REDACTED__';
/** Between an agent's span of a tool and the server's lie the MCP client's span and its transport's. */
const MAX_CALLER_DISTANCE = 4;

type Kind = 'tool' | 'model';
type Part = 'arguments' | 'output';

interface Convention {
  readonly kindOf: (attributes: Attributes) => Kind | 'other' | undefined;
  /** How to make it send content. */
  readonly advice: string;
}

function byAttribute(name: string, tool: RegExp, model: RegExp): Convention['kindOf'] {
  return ({ [name]: value }) => {
    if (typeof value !== 'string') return undefined;
    if (tool.test(value)) return 'tool';
    return model.test(value) ? 'model' : 'other';
  };
}

const GEN_AI_ADVICE =
  'set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY for the agent (older instrumentations also need ' +
  'OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental, or take "true"). Content in log events is not recorded';
const TRACELOOP_ADVICE = 'do not set TRACELOOP_TRACE_CONTENT=false for the agent';

/** The first that finds a call decides. */
const CONVENTIONS: readonly Convention[] = [
  {
    kindOf: byAttribute(
      'openinference.span.kind',
      /^(tool|retriever)$/i,
      /^(llm|embedding|reranker|decision)$/i,
    ),
    advice: 'set none of the OPENINFERENCE_HIDE_… variables for the agent',
  },
  {
    kindOf: byAttribute(
      'gen_ai.operation.name',
      /^(execute_tool|retrieval|\w+_memory(_store)?)$/,
      /^(chat|generate_content|text_completion|embeddings)$/,
    ),
    advice: GEN_AI_ADVICE,
  },
  {
    kindOf: byAttribute('ai.operationId', /^ai\.toolCall$/, /\.do(Generate|Stream|Embed)$/),
    advice: "leave recordInputs and recordOutputs on in the AI SDK's telemetry settings",
  },
  { kindOf: byAttribute('traceloop.span.kind', /^tool$/, /^llm$/), advice: TRACELOOP_ADVICE },
  {
    kindOf: byAttribute('llm.request.type', /^tool$/, /^(chat|completion|embedding|rerank)$/),
    advice: TRACELOOP_ADVICE,
  },
];

/** In the order of preference. */
const NAMES: Record<Kind, readonly string[]> = {
  tool: ['gen_ai.tool.name', 'tool.name', 'ai.toolCall.name', 'traceloop.entity.name'],
  model: [
    'gen_ai.request.model',
    'llm.model_name',
    'llm.request.model_name',
    'decision.model_name',
    'decision.request.model_name',
    'embedding.model_name',
    'reranker.model_name',
    'ai.model.id',
    'gen_ai.response.model',
    'llm.response.model_name',
    'decision.response.model_name',
  ],
};

/** A tool's content is the first of these that the span has. */
const TOOL_CONTENT: Record<Part, readonly string[]> = {
  arguments: [
    'gen_ai.tool.call.arguments',
    'input.value',
    'ai.toolCall.args',
    'traceloop.entity.input',
    'gcp.vertex.agent.tool_call_args',
    'gen_ai.retrieval.query.text',
    'gen_ai.memory.query.text',
  ],
  output: [
    'gen_ai.tool.call.result',
    'output.value',
    'ai.toolCall.result',
    'traceloop.entity.output',
    'gcp.vertex.agent.tool_response',
    'gen_ai.retrieval.documents',
  ],
};

/** They are what a search found, and what any other operation was given. */
const MEMORY_RECORDS = 'gen_ai.memory.records';
/** OpenInference flattens a retriever's result. */
const RETRIEVED_DOCUMENTS = /^retrieval\.documents(\.|$)/;

/** A model's content is all the attributes and events with such names. Lists are often flattened, as `name.0.role`. */
const MODEL_CONTENT: Record<Part, RegExp> = {
  arguments: anyOf(
    /gen_ai\.(input\.messages|system_instructions|prompt|prompt\.\d.*|content\.prompt)/,
    /gen_ai\.(system|user|assistant|tool)\.message/,
    /input\.value|llm\.(input_messages|prompts)(\..*)?|embedding\.embeddings\..*\.text/,
    /reranker\.(query|input_documents\..*)/,
    /ai\.(prompt|prompt\.messages|values)|gcp\.vertex\.agent\.llm_request/,
  ),
  output: anyOf(
    /gen_ai\.(output\.messages|completion|completion\.\d.*|content\.completion|choice)/,
    /output\.value|llm\.(output_messages|choices)(\..*)?|embedding\.embeddings\..*\.vector/,
    /reranker\.output_documents\..*/,
    /ai\.(response\.(text|object|toolCalls)|embeddings)|gcp\.vertex\.agent\.llm_response/,
  ),
};

export interface SpanCall {
  readonly tool: string;
  readonly arguments: unknown;
  readonly outcome: Outcome;
  /** The span without what the call holds, so that the two together lose nothing. */
  readonly rest: Span;
  readonly notCaptured: readonly Part[];
  readonly advice: string;
}

type ParentOf = (span: Span) => Span | undefined;

/** Undefined if the span is neither a tool's nor a model's, or if a span above it has the same call. */
export function callIn(span: Span, parentOf: ParentOf = () => undefined): SpanCall | undefined {
  const found = classify(span.attributes ?? {});
  if (found === undefined || (found.kind === 'tool' && repeatsItsCaller(span, parentOf))) return undefined;
  const { kind, advice } = found;
  const content = new Content(span);
  const notCaptured: Part[] = [];
  const take = (part: Part): unknown => {
    const value = kind === 'tool' ? content.takeOfTool(part) : content.takeAll(MODEL_CONTENT[part]);
    if (value !== undefined) return value;
    notCaptured.push(part);
    return { not_captured: `the span does not hold the call's ${part}` };
  };
  return {
    tool: nameOf(span, kind),
    arguments: take('arguments'),
    outcome: hasFailed(span) ? { error: errorOf(span) } : { output: take('output') },
    rest: content.rest,
    notCaptured,
    advice,
  };
}

/** The agent, its MCP client and the server may each trace one call. One that ended otherwise is not the same. */
function repeatsItsCaller(span: Span, parentOf: ParentOf): boolean {
  if (span.attributes?.['mcp.method.name'] !== 'tools/call') return false;
  let above: Span | undefined = span;
  for (let distance = 0; distance < MAX_CALLER_DISTANCE && (above = parentOf(above)); distance++) {
    const kind = classify(above.attributes ?? {})?.kind;
    if (kind !== undefined)
      return (
        kind === 'tool' && nameOf(above, kind) === nameOf(span, kind) && hasFailed(above) === hasFailed(span)
      );
  }
  return false;
}

function classify(attributes: Attributes): { kind: Kind; advice: string } | undefined {
  let isLabelled = false;
  for (const { kindOf, advice } of CONVENTIONS) {
    const kind = kindOf(attributes);
    if (kind === 'tool' || kind === 'model') return { kind, advice };
    isLabelled ||= kind === 'other';
  }
  // Early versions of the GenAI conventions had no operation name. An agent's span may name a model too.
  if (isLabelled) return undefined;
  if ('gen_ai.tool.name' in attributes) return { kind: 'tool', advice: GEN_AI_ADVICE };
  return 'gen_ai.request.model' in attributes ? { kind: 'model', advice: GEN_AI_ADVICE } : undefined;
}

function nameOf({ attributes = {}, name }: Span, kind: Kind): string {
  const named = firstText(NAMES[kind].map((key) => attributes[key]));
  if (kind === 'model') return (named === undefined ? 'model' : `model.${named}`).slice(0, MAX_NAME_LENGTH);
  return (named ?? name?.replace(/^execute_tool (?=.)/, '') ?? 'tool').slice(0, MAX_NAME_LENGTH);
}

/** The conventions set `error.type` only on an operation that failed. A status that was set has the last word. */
function hasFailed({ status, attributes }: Span): boolean {
  if (status?.code !== undefined) return status.code === 'error';
  return firstText([attributes?.['error.type']]) !== undefined;
}

function errorOf({ status, events, attributes }: Span): string {
  const thrown = events?.findLast(({ name }) => name === 'exception')?.attributes;
  const texts = [status?.message, thrown?.['exception.message'], attributes?.['error.type']];
  return firstText(texts) ?? 'the span has the status "error", and no message';
}

/** Moves content out of a span. */
class Content {
  private readonly attributes: Map<string, unknown>;
  private events: readonly SpanEvent[];

  constructor(private readonly span: Span) {
    this.attributes = new Map(Object.entries(span.attributes ?? {}));
    this.events = span.events ?? [];
  }

  get rest(): Span {
    const events = this.events.length === 0 ? undefined : this.events;
    return { ...this.span, attributes: Object.fromEntries(this.attributes), events };
  }

  takeOfTool(part: Part): unknown {
    const isSearch = this.attributes.get('gen_ai.operation.name') === 'search_memory';
    const records = part === (isSearch ? 'output' : 'arguments') ? [MEMORY_RECORDS] : [];
    const key = [...TOOL_CONTENT[part], ...records].find((one) => this.has(one));
    if (key !== undefined) return this.take(key);
    return part === 'output' ? this.takeAll(RETRIEVED_DOCUMENTS) : undefined;
  }

  takeAll(names: RegExp): Attributes | undefined {
    const keys = [...this.attributes.keys()].filter((key) => names.test(key) && this.has(key));
    const taken = keys.map((key): [string, unknown] => [key, this.take(key)]);
    const events = this.events.filter(({ name = '' }) => names.test(name));
    this.events = this.events.filter(({ name = '' }) => !names.test(name));
    if (events.length > 0) taken.push(['events', events]);
    // One event may hold both the request and the reply, under the attributes' names. It stays with the span.
    const details = this.events.find(({ name }) => name === 'gen_ai.client.inference.operation.details');
    for (const [key, value] of taken.length === 0 ? Object.entries(details?.attributes ?? {}) : [])
      if (names.test(key)) taken.push([key, parsed(value)]);
    return taken.length === 0 ? undefined : Object.fromEntries(taken);
  }

  private has(key: string): boolean {
    return this.attributes.has(key) && this.attributes.get(key) !== REDACTED;
  }

  private take(key: string): unknown {
    const value = this.attributes.get(key);
    this.attributes.delete(key);
    return parsed(value);
  }
}

/** Most exporters can put an object on a span only as JSON text. */
function parsed(value: unknown): unknown {
  if (typeof value !== 'string' || !/^\s*[[{]/.test(value) || measureJson(value).depth > MAX_PARSED_DEPTH)
    return value;
  try {
    const json = parseWireJson(value);
    return json.duplicates || roundsANumber(value) ? value : json.value;
  } catch {
    return value;
  }
}

/** Whether parsing would change a number's value. Long integers are kept whole, as far as `parseWireJson` goes. */
function roundsANumber(json: string): boolean {
  if (!/[\d.]{16}|\de[+-]?\d{3}/i.test(json)) return false;
  const digitsOf = (number: string): string | undefined =>
    /[1-9](\d*[1-9])?/.exec(number.replace(/e.*|\./gi, ''))?.[0];
  for (const [, number] of json.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|(\d[\d.e+-]*)/gi)) {
    if (number === undefined || /^\d{1,4300}$/.test(number)) continue;
    if (digitsOf(number) !== digitsOf(String(Number(number)))) return true;
  }
  return false;
}

function firstText(values: readonly unknown[]): string | undefined {
  return values.find((value): value is string => typeof value === 'string' && value !== '');
}

function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(`^(${patterns.map(({ source }) => source).join('|')})$`);
}
