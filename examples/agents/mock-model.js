// Stands in for OpenAI's API, on loopback: Chat Completions, streamed or not, and Responses.
// Its model calls each tool that it is offered once, and then repeats the last result.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { baseURL } from './model-settings.js';

const ORDER = { order: 4711 };

function nextTurn(offered, called, lastResult) {
  const name = offered.find((tool) => !called.includes(tool));
  if (name === undefined) return { text: `Done – the shop says ${lastResult}` };
  const isHandOff = name.startsWith('transfer_to_');
  return { id: `call_${called.length}`, call: { name, arguments: JSON.stringify(isHandOff ? {} : ORDER) } };
}

function chatCompletion({ model, messages, tools, stream }) {
  const { text, id, call } = nextTurn(
    tools.map((tool) => tool.function.name),
    messages.flatMap((message) => message.tool_calls ?? []).map((made) => made.function.name),
    messages.at(-1).content,
  );
  const reply = (object, choice) => ({
    id: `chatcmpl-${messages.length}`,
    object,
    created: 0,
    model,
    choices: [{ index: 0, ...choice }],
  });
  const calls = call && [{ index: 0, id, type: 'function', function: call }];
  const finish_reason = call ? 'tool_calls' : 'stop';
  if (!stream) {
    const message = { role: 'assistant', content: text ?? null, tool_calls: calls };
    return reply('chat.completion', { message, finish_reason });
  }
  const deltas = call ? [{ tool_calls: calls }] : text.split(/(?= )/).map((content) => ({ content }));
  return [...deltas.map((delta) => ({ delta })), { delta: {}, finish_reason }].map((choice) =>
    reply('chat.completion.chunk', choice),
  );
}

function response({ model, input, tools }) {
  const { text, id, call } = nextTurn(
    tools.map((tool) => tool.name),
    input.filter((item) => item.type === 'function_call').map((item) => item.name),
    input.at(-1).output,
  );
  const item = call
    ? { type: 'function_call', call_id: id, ...call }
    : { type: 'message', role: 'assistant', content: [{ type: 'output_text', text, annotations: [] }] };
  const output = [{ id: `item_${input.length}`, status: 'completed', ...item }];
  return {
    id: `resp_${input.length}`,
    object: 'response',
    created_at: 0,
    status: 'completed',
    model,
    output,
  };
}

const ROUTES = { '/v1/chat/completions': chatCompletion, '/v1/responses': response };

async function answer(request, reply) {
  const body = await json(request);
  // A test that forks this file compares the requests.
  process.send?.({ url: request.url, headers: request.headers, body });
  const result = ROUTES[request.url](body);
  if (!Array.isArray(result)) {
    return reply.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(result));
  }
  reply.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const event of result) {
    reply.write(`data: ${JSON.stringify(event)}\n\n`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  reply.end('data: [DONE]\n\n');
}

const server = createServer((request, reply) => {
  answer(request, reply).catch((error) => reply.writeHead(400).end(`The mock cannot answer: ${error}`));
});
server.listen(Number(new URL(baseURL).port), '127.0.0.1', () => {
  console.log(`The mock model is at http://127.0.0.1:${server.address().port}/v1`);
});
