// Stands for a deployed agent: it knows only what its environment says. It seals the run `<argument>-done`, and leaves
// `<argument>-open` open. If it is told where to, it sends a trace just before it ends.
async function post(path, body = {}, base = process.env.HOLDFAST_COLLECTOR_URL) {
  const reply = await fetch(base + path, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  const text = await reply.text();
  if (!reply.ok) throw new Error(`${reply.status} ${text}`);
  return text && JSON.parse(text);
}

async function refund(id) {
  const { call, verdict } = await post(`/runs/${id}/calls`, { tool: 'payments.refund', arguments: {} });
  if (verdict === 'allow') await post(`/runs/${id}/calls/${call}`, { output: 'refunded' });
  return verdict;
}

const done = await post('/runs', { name: `${process.argv[2]}-done` });
const verdicts = [await refund(done.id), await refund(done.id)];
await post(`/runs/${done.id}/seal`);
const open = await post('/runs', { name: `${process.argv[2]}-open` });
verdicts.push(await refund(open.id));

const traceId = crypto.randomUUID().replaceAll('-', '');
const { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint } = process.env;
if (endpoint) {
  const spans = [{ traceId, spanId: traceId.slice(16), name: 'agent' }];
  await post('/v1/traces', { resourceSpans: [{ scopeSpans: [{ spans }] }] }, endpoint);
}
console.log(JSON.stringify({ verdicts, openRun: open.id, traceId }));
