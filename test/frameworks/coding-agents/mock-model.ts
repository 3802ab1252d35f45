// A model on loopback that follows a script, in OpenAI's Responses API and in Gemini's.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

function responsesEvents(turn, number) {
  const items =
    typeof turn === 'string'
      ? [{ type: 'message', role: 'assistant', content: [{ type: 'output_text', text: turn }] }]
      : turn.map(({ name, namespace, args }, index) => ({
          type: 'function_call',
          call_id: `call_${number}_${index}`,
          name,
          namespace,
          arguments: JSON.stringify(args),
        }));
  const response = { id: `response_${number}` };
  return [
    { type: 'response.created', response },
    ...items.map((item) => ({ type: 'response.output_item.done', item })),
    { type: 'response.completed', response },
  ];
}

function geminiEvents(turn) {
  const parts =
    typeof turn === 'string'
      ? [{ text: turn }]
      : turn.map(({ name, args }) => ({ functionCall: { name, args } }));
  return [{ candidates: [{ content: { role: 'model', parts }, finishReason: 'STOP' }] }];
}

/**
 * Each of `turns` answers one request: a string is a reply, and an array has calls that are made at once. It is also the
 * agent's proxy, which forwards nothing: `unexpected` lists whatever was asked of it beside the script.
 */
export async function startModel(turns) {
  const requests = [];
  const unexpected = [];
  const server = createServer((request, response) => {
    const format = request.url === '/v1/responses' ? responsesEvents : geminiEvents;
    const isModel = /^\/v1\/responses$|^\/v1beta\/models\/.*:streamGenerateContent/.test(request.url);
    if (!isModel || requests.length === turns.length) {
      unexpected.push(`${request.method} ${request.url}`);
      return void response.writeHead(400).end();
    }
    void json(request).then((body) => {
      const events = format(turns[requests.length], requests.push(body));
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''));
    });
  });
  server.on('connect', (request, socket) => {
    unexpected.push(`CONNECT ${request.url}`);
    socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests, unexpected };
}
