import { createHash } from 'node:crypto';

/** Adds each operation of the log's OpenAPI document, with its parameters, fields, statuses and problems. */
export async function addOpenApi(surface, url) {
  const { paths, components } = await (await fetch(`${url}/openapi.json`)).json();

  const addSchema = (subject, schema = {}, path = '') => {
    if (schema.$ref) return surface.add(subject, `${path}=${schema.$ref.split('/').at(-1)}`);
    if (schema.enum) surface.add(subject, ...schema.enum.map((value) => `${path}=${value}`));
    else if (schema.type) surface.add(subject, `${path}=${schema.type}`);
    for (const choice of schema.anyOf ?? schema.oneOf ?? schema.allOf ?? []) addSchema(subject, choice, path);
    if (schema.items) addSchema(subject, schema.items, `${path}[]`);
    for (const [name, member] of Object.entries(schema.properties ?? {}))
      addSchema(subject, member, `${path}.${name}`);
  };
  const addContent = (subject, content = {}) => {
    for (const [type, { schema }] of Object.entries(content)) addSchema(`${subject} ${type}`, schema);
  };

  for (const [name, schema] of Object.entries(components.schemas)) addSchema(`schema ${name}`, schema);
  for (const [path, operations] of Object.entries(paths)) {
    for (const [method, operation] of Object.entries(operations)) {
      const route = `route ${method.toUpperCase()} ${path}`;
      // A generated client names its methods after the id.
      surface.add(route, `id ${operation.operationId}`, ...Object.keys(operation.responses));
      for (const parameter of operation.parameters ?? [])
        surface.add(route, `${parameter.in} ${parameter.name}`);
      addContent(`${route} takes`, operation.requestBody?.content);
      for (const [status, { content }] of Object.entries(operation.responses))
        if (status < 400) addContent(`${route} gives ${status}`, content);
    }
  }
}

/** Adds the answers of the routes that no OpenAPI document lists. The witness must have cosigned the log. */
export async function addOtherRoutes(surface, log, witness) {
  const originHash = createHash('sha256').update(log.origin).digest('hex');
  const ask = async (subject, url, request) => {
    const response = await fetch(url, request);
    await response.arrayBuffer();
    surface.add(subject, response.status, response.headers.get('content-type').split(';')[0]);
  };
  for (const path of ['/', '/verifier.html', '/docs', '/openapi.json', '/metrics'])
    await ask(`answer to GET ${path}`, log.url + path);

  await ask("witness's answer to GET /healthz", `${witness.url}/healthz`);
  await ask("witness's answer to GET /{origin hash}/checkpoint", `${witness.url}/${originHash}/checkpoint`);
  const checkpoint = await (await fetch(`${log.url}/checkpoint/latest`)).text();
  for (const [what, body] of [
    ['no checkpoint', 'old 0\n'],
    ['a stale size', `old 0\n\n${checkpoint}`],
    ['another origin', `old 0\n\nother.${checkpoint}`],
  ]) {
    const request = { method: 'POST', body };
    await ask(
      `witness's answer to POST /add-checkpoint with ${what}`,
      `${witness.url}/add-checkpoint`,
      request,
    );
  }
}

/** Adds each metric's type and labels. A label shows only once its metric has a sample. */
export async function addMetrics(surface, url) {
  const text = await (await fetch(`${url}/metrics`)).text();
  for (const [, name, type] of text.matchAll(/^# TYPE (holdfast_\w+) (\w+)/gm))
    surface.add(`metric ${name}`, type);
  for (const [, name, labels] of text.matchAll(/^(holdfast_\w+?)(?:_bucket|_sum|_count)?\{(.*)\}/gm))
    for (const [, label] of labels.matchAll(/(\w+)="[^"]*"/g))
      surface.add(`metric ${name}`, `label ${label}`);
}
