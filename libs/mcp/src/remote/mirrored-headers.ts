// Under MCP 2026-07-28, parts of a request are repeated in its headers. A client on stdio knows nothing of that.
import { formatWireJson, parseKeepingNumbers } from '#recorder';
import { metaOf } from '../generations.js';
import { CALL, isObject, memberOf, type Message } from '../messages.js';
import { HEADER_NAME } from './address.js';
import { VERSION_HEADER, type HeaderValues } from './endpoint.js';

const ANNOTATION = 'x-mcp-header';
const MAX_TOOLS = 100_000;
/** Annotations further down in a schema are not looked for. */
const MAX_DEPTH = 64;
/** The member of `params` that `Mcp-Name` repeats. The last two are the tasks and events extensions. */
const NAMED_BY: readonly [method: RegExp, member: string][] = [
  [/^(tools\/call|prompts\/get)$/, 'name'],
  [/^resources\/read$/, 'uri'],
  [/^tasks\/(get|update|cancel)$/, 'taskId'],
  [/^events\/(poll|stream|subscribe|unsubscribe)$/, 'name'],
];
/** JSON Schema's keywords whose value is a schema or a list of them, and those whose value is a map of them. */
const HOLDS_SCHEMAS =
  /^((prefixI|i|additionalI|unevaluatedI)tems|(additional|unevaluated)Properties|propertyNames|contains|(all|any|one)Of|not|if|then|else)$/;
const MAPS_SCHEMAS = /^(properties|patternProperties|dependentSchemas|\$defs|definitions)$/;

/** The path of each mirrored argument, by its header's name. */
type Parameters = Map<string, readonly string[]>;

export class MirroredHeaders {
  readonly #tools = new Map<unknown, Parameters>();
  /** That of the latest request, for a notification that names none. */
  #version?: unknown;

  constructor(private readonly onInvalid: (tool: string, fault: string) => void) {}

  of({ method, params }: Message): HeaderValues {
    this.#version = metaOf(params, 'protocolVersion') ?? this.#version;
    if (this.#version === undefined) return {};
    const named = NAMED_BY.find(([pattern]) => pattern.test(method as string));
    const values: [string, unknown][] = [
      [VERSION_HEADER, this.#version],
      ['mcp-method', method],
      ['mcp-name', named && memberOf(params, named[1])],
    ];
    for (const [header, path] of (method === CALL && this.#tools.get(memberOf(params, 'name'))) || [])
      values.push([header, path.reduce(memberOf, memberOf(params, 'arguments'))]);
    return Object.fromEntries(
      values.flatMap(([header, value]) =>
        ['string', 'number', 'bigint', 'boolean'].includes(typeof value)
          ? [[header, headerValue(String(value))]]
          : [],
      ),
    );
  }

  /** Reads an answer to `tools/list`. Gives its line without the tools that MCP tells a client to leave out. */
  learn(answer: Message, line: Buffer): Buffer {
    const tools = memberOf(answer.result, 'tools');
    if (!Array.isArray(tools)) return line;
    const isValid = tools.map((tool) => this.#learnTool(tool));
    if (isValid.every(Boolean)) return line;
    const exact = parseKeepingNumbers(line.toString()) as { result: { tools: unknown[] } };
    exact.result.tools = exact.result.tools.filter((_, i) => isValid[i]);
    return Buffer.from(`${formatWireJson(exact)}\n`);
  }

  #learnTool(tool: unknown): boolean {
    const name = memberOf(tool, 'name');
    if (typeof name !== 'string') return true;
    const parameters: Parameters = new Map();
    const fault = findParameters(memberOf(tool, 'inputSchema'), [], parameters, 0);
    this.#tools.delete(name);
    if (fault !== undefined) this.onInvalid(name, `an ${ANNOTATION} in its schema ${fault}`);
    else if (parameters.size > 0) this.#tools.set(name, parameters);
    if (this.#tools.size > MAX_TOOLS) this.#tools.delete(this.#tools.keys().next().value);
    return fault === undefined;
  }
}

/** Text that a header cannot carry as it is goes in base64, between MCP's markers. */
export function headerValue(text: string): string {
  const isPlain = text !== '' && text === text.trim() && !/[^ -~]|^=\?base64\?.*\?=$/.test(text);
  return isPlain ? text : `=?base64?${Buffer.from(text).toString('base64')}?=`;
}

/** Gives the first fault. There is a `path` only as long as each step was one of `properties`. */
function findParameters(
  schema: unknown,
  path: readonly string[] | undefined,
  found: Parameters,
  depth: number,
): string | undefined {
  if (!isObject(schema) || depth > MAX_DEPTH) return undefined;
  if (ANNOTATION in schema) {
    const name = schema[ANNOTATION];
    if (typeof name !== 'string' || !HEADER_NAME.test(name)) return 'is not the name of a header';
    if (!path?.length) return 'is not on a plain property';
    if (!['string', 'integer', 'boolean'].includes(schema.type as string))
      return 'is not on a string, an integer or a boolean';
    const header = `mcp-param-${name.toLowerCase()}`;
    if (found.has(header)) return 'is there twice';
    found.set(header, path);
  }
  for (const [keyword, value] of Object.entries(schema)) {
    const isMap = MAPS_SCHEMAS.test(keyword) && isObject(value);
    if (!isMap && !HOLDS_SCHEMAS.test(keyword)) continue;
    for (const [key, inner] of Object.entries(isMap ? value : [value].flat())) {
      const innerPath = path && keyword === 'properties' ? [...path, key] : undefined;
      const fault = findParameters(inner, innerPath, found, depth + 1);
      if (fault !== undefined) return fault;
    }
  }
  return undefined;
}
