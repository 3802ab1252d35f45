// Stands for a deployed agent: it knows only what its environment says. It seals the run `<argument>-done`, and leaves
// `<argument>-open` open.
async function post(path, body = {}) {
  const reply = await fetch(process.env.HOLDFAST_COLLECTOR_URL + path, {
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
console.log(JSON.stringify({ verdicts: [...verdicts, await refund(open.id)], open: open.id }));
