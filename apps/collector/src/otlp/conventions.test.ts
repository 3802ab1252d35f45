import { expect, test } from 'vitest';
import { callIn } from './conventions.js';

const spanWith = (attributes, rest = {}) => ({ name: 'the span', attributes, ...rest });
const TOOL = { 'gen_ai.operation.name': 'execute_tool' };
const CHAT = { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': 'm' };

test.each([
  [TOOL, 'gen_ai.tool.name', 'gen_ai.tool.call.arguments', 'gen_ai.tool.call.result'],
  [TOOL, 'gen_ai.tool.name', 'gcp.vertex.agent.tool_call_args', 'gcp.vertex.agent.tool_response'],
  [{}, 'gen_ai.tool.name', 'gen_ai.tool.call.arguments', 'gen_ai.tool.call.result'],
  [{ 'openinference.span.kind': 'TOOL' }, 'tool.name', 'input.value', 'output.value'],
  [{ 'ai.operationId': 'ai.toolCall' }, 'ai.toolCall.name', 'ai.toolCall.args', 'ai.toolCall.result'],
  [
    { 'traceloop.span.kind': 'tool' },
    'traceloop.entity.name',
    'traceloop.entity.input',
    'traceloop.entity.output',
  ],
])('a tool call is found by %j and %s, with %s', (kind, name, input, output) => {
  const kept = { ...kind, [name]: 'refund', other: 1 };
  const call = callIn(spanWith({ ...kept, [input]: '{"order": 9007199254740993}', [output]: '12' }));
  expect(call).toMatchObject({ tool: 'refund', outcome: { output: '12' }, notCaptured: [] });
  expect([call.arguments, call.rest.attributes]).toEqual([{ order: 9007199254740993n }, kept]);
});

test.each([
  [CHAT, 'gen_ai.input.messages', 'gen_ai.output.messages'],
  [{ 'gen_ai.request.model': 'm' }, 'gen_ai.prompt', 'gen_ai.completion'],
  [
    { 'llm.request.type': 'chat', 'gen_ai.response.model': 'm' },
    'gen_ai.prompt.0.content',
    'gen_ai.completion.0.content',
  ],
  [
    { 'openinference.span.kind': 'llm', 'llm.model_name': 'm' },
    'llm.input_messages.0.message.content',
    'output.value',
  ],
  [
    { 'ai.operationId': 'ai.streamText.doStream', 'ai.model.id': 'm' },
    'ai.prompt.messages',
    'ai.response.text',
  ],
])('a model call is found by %j, with %s', (kind, input, output) => {
  const kept = { ...kind, 'gen_ai.prompt.name': 'greeting' };
  const call = callIn(spanWith({ ...kept, [input]: 'hi', [output]: 'hello' }));
  expect([call.tool, call.arguments, call.outcome, call.rest.attributes]).toEqual([
    'model.m',
    { [input]: 'hi' },
    { output: { [output]: 'hello' } },
    kept,
  ]);
});

test.each([
  {},
  { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.request.model': 'm' },
  { 'openinference.span.kind': 'CHAIN', 'input.value': 'hi' },
  { 'ai.operationId': 'ai.generateText', 'ai.model.id': 'm' },
])('%j is no call', (attributes) => expect(callIn(spanWith(attributes))).toBeUndefined());

test("content is taken from a span's events", () => {
  const [user, choice, other] = ['gen_ai.user.message', 'gen_ai.choice', 'retry'].map((name) => ({ name }));
  const call = callIn(spanWith(CHAT, { events: [user, other, choice] }));
  expect([call.arguments, call.outcome, call.rest.events]).toEqual([
    { events: [user] },
    { output: { events: [choice] } },
    [other],
  ]);
  const attributes = { 'gen_ai.input.messages': '["hi"]', 'gen_ai.output.messages': ['hello'] };
  const events = [{ name: 'gen_ai.client.inference.operation.details', attributes }];
  expect(callIn(spanWith(CHAT, { events }))).toMatchObject({
    arguments: { 'gen_ai.input.messages': ['hi'] },
    outcome: { output: { 'gen_ai.output.messages': ['hello'] } },
  });
});

test('empty content is content, but hidden content is not captured', () => {
  const empty = { ...TOOL, 'gen_ai.tool.call.arguments': '{}', 'gen_ai.tool.call.result': '' };
  expect(callIn(spanWith(empty)).notCaptured).toEqual([]);
  const hidden = { 'openinference.span.kind': 'TOOL', 'input.value': '__REDACTED__' };
  expect(callIn(spanWith(hidden))).toMatchObject({
    tool: 'the span',
    notCaptured: ['arguments', 'output'],
    rest: { attributes: hidden },
    advice: expect.stringContaining('OPENINFERENCE_HIDE_'),
  });
});

test.each([
  '{"cut": "sho',
  '{"a": 1, "a": 2}',
  `${'['.repeat(200)}${']'.repeat(200)}`,
  '{"ether": 1.000000000000000001}',
  '[1e999]',
  '[1e-999]',
  `[${'7'.repeat(4301)}]`,
])('JSON that parsing would lose something of stays text (%#)', (text) =>
  expect(callIn(spanWith({ ...TOOL, 'gen_ai.tool.call.arguments': text })).arguments).toBe(text),
);

test('numbers that only change their spelling, and digits in a string, are parsed', () => {
  const text =
    '[19.90, 1E+2, 0.30000000000000004, 1.2345678901234566e-07, 0.000000000000000000, "\\" 1.000000000000000001"]';
  expect(callIn(spanWith({ ...TOOL, 'gen_ai.tool.call.arguments': text })).arguments).toEqual(
    JSON.parse(text),
  );
});

test('an error status or an error type makes a call an error, whose result stays with the span', () => {
  const attributes = { ...TOOL, 'error.type': 'Timeout', 'gen_ai.tool.call.result': 'half' };
  for (const status of [{ code: 'error' }, undefined]) {
    const failed = callIn(spanWith(attributes, { status }));
    expect([failed.outcome, failed.rest.attributes]).toEqual([{ error: 'Timeout' }, attributes]);
  }
  expect(callIn(spanWith(attributes, { status: { code: 'ok' } })).outcome).toEqual({ output: 'half' });
});

test("a retriever's documents are its output", () => {
  const documents = { 'retrieval.documents.0.document.content': 'the terms' };
  const call = callIn(
    spanWith({ 'openinference.span.kind': 'RETRIEVER', 'input.value': 'terms?', ...documents }),
  );
  expect([call.arguments, call.outcome, call.notCaptured]).toEqual(['terms?', { output: documents }, []]);
});

test.each([
  ['search_memory', { outcome: { output: ['tea'] }, notCaptured: ['arguments'] }],
  ['upsert_memory', { arguments: ['tea'], notCaptured: ['output'] }],
])('the records of %s are on the side that they went', (operation, call) =>
  expect(
    callIn(spanWith({ 'gen_ai.operation.name': operation, 'gen_ai.memory.records': '["tea"]' })),
  ).toMatchObject(call),
);

test.each([
  ['LLM', 'llm.request.model_name'],
  ['LLM', 'llm.response.model_name'],
  ['DECISION', 'decision.model_name'],
])('%s is named by %s', (kind, name) =>
  expect(callIn(spanWith({ 'openinference.span.kind': kind, [name]: 'm' })).tool).toBe('model.m'),
);
