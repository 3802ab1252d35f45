import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, vi } from 'vitest';
import { decodeValue } from '../../libs/recorder/src/values/decode.js';
import { record, textIn } from './recorded-run.js';

/** A server on loopback for one test. `answer(reply, request)` is called once the request's body has come. */
export async function serve(answer = (reply, _request) => reply.end('ok')) {
  const requests = [];
  const server = createServer((request, reply) => {
    const { method, url, headers } = request;
    buffer(request).then(
      (body) => {
        requests.push({ method, url, headers, body, closed: once(reply, 'close') });
        return answer(reply, request);
      },
      () => {},
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, stop };
}

/** Records `agent(run.fetch, run)`. `calls` are decoded, in the order of their indexes; `stored` is all its files' text. */
export async function recordFetch(agent, options) {
  const recorded = await record((run) => agent(run.fetch, run), options);
  const calls = recorded.ops
    .toSorted((a, b) => a.tool_call_idx - b.tool_call_idx)
    .map(({ tool_name, request, outcome }) => ({
      tool: tool_name,
      request: decodeValue(request),
      reply: outcome?.output && decodeValue(outcome.output),
      error: outcome?.error,
    }));
  return { ...recorded, calls, stored: textOfFolder(recorded.folder) };
}

export const textOfFolder = (folder) =>
  readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ name }) => textIn(folder, name))
    .join('\n');

/** Replays with no network, checks that the root is the same, and gives the agent's result. */
export async function expectSameRoot(live, agent, options) {
  const network = vi.spyOn(globalThis, 'fetch').mockRejectedValue(new Error('the network is off'));
  try {
    const again = await recordFetch(agent, { ...options, replay: live.folder });
    expect(network).not.toHaveBeenCalled();
    expect(again.replay).toMatchObject({ faithful: true, issues: [] });
    return again.result;
  } finally {
    network.mockRestore();
  }
}
