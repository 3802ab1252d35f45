import { types } from 'node:util';
import { Credentials } from './credentials.js';
import { BodyMeter, MAX_BODY_BYTES, storedBody, type StoredBody } from './stored-body.js';

/** A `Request` may be given as `init`, and has these as getters, which a spread would miss. */
const INIT_MEMBERS = [
  'body',
  'cache',
  'credentials',
  'dispatcher',
  'duplex',
  'headers',
  'integrity',
  'keepalive',
  'method',
  'mode',
  'redirect',
  'referrer',
  'referrerPolicy',
  'signal',
] as const;
/** `fetch` sends these in upper case, and any other as it is spelled. */
const USUAL_METHOD = /^(?:delete|get|head|options|post|put)$/i;

type BodyRecord = object;

/** By name and not by identity, since a test runner or a vm context has built-in classes of its own. */
const kindOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);

/** What `fetch` was asked for. It is a copy, so what is sent after a wait is still what was recorded. */
export class OutgoingRequest {
  readonly url: URL | undefined;
  readonly signal: AbortSignal | undefined;
  readonly credentials: Credentials;
  readonly #input: string | URL | Request;
  readonly #request: Request | undefined;
  readonly #spelledUrl: string;
  readonly #init: RequestInit | undefined;

  constructor(input: string | URL | Request, init: RequestInit | undefined) {
    this.#request = kindOf(input) === 'Request' ? (input as Request) : undefined;
    this.#spelledUrl = this.#request?.url ?? String(input as string | URL);
    this.url = URL.canParse(this.#spelledUrl) ? new URL(this.#spelledUrl) : undefined;
    this.#input = this.#request ?? (input instanceof URL ? new URL(input) : this.#spelledUrl);
    this.#init = typeof init === 'object' && init !== null ? copyInit(init) : init;
    const signal = init?.signal === undefined ? this.#request?.signal : init.signal;
    this.signal = typeof signal?.addEventListener === 'function' ? signal : undefined;
    this.credentials = new Credentials(
      [this.#spelledUrl, this.href],
      headerPairs(this.#init?.headers ?? this.#request?.headers),
    );
  }

  get href(): string {
    return this.url?.href ?? this.#spelledUrl;
  }

  /** Without the port or a final dot, so that neither gets a request past a rule for its host. */
  get toolName(): string {
    return `http.${this.url?.hostname.replace(/\.$/, '') || 'invalid'}`;
  }

  /** The call's arguments. A promise only if the body cannot be read at once. */
  record(): object | Promise<object> {
    const method = this.#init?.method ?? this.#request?.method ?? 'GET';
    const line = {
      method: USUAL_METHOD.test(method) ? method.toUpperCase() : method,
      url: this.credentials.fromUrl(this.href),
    };
    const body = this.#recordBody();
    if (!(body instanceof Promise)) return { ...line, ...body };
    // What cannot be read cannot be sent either, and `fetch` says why in its own words.
    return body.catch(() => ({ unreadable: true })).then((read) => ({ ...line, ...read }));
  }

  sendBy(send: typeof fetch): Promise<Response> {
    return send(this.#input, this.#init);
  }

  #recordBody(): BodyRecord | Promise<BodyRecord> {
    const body: unknown = this.#init?.body;
    if (body === undefined || body === null)
      return this.#request?.body ? this.#readRequest(this.#request) : {};
    if (types.isAnyArrayBuffer(body)) return storedBody(new Uint8Array(body));
    if (ArrayBuffer.isView(body)) return storedBody(viewOf(body));
    if (kindOf(body) === 'FormData') return recordForm(body as FormData);
    if (isBlob(body)) return readBlob(body);
    if (Symbol.asyncIterator in Object(body)) return this.#readStream(this.#init!);
    return storedBody(Buffer.from((body as string).toString()));
  }

  async #readStream(init: RequestInit): Promise<BodyRecord> {
    const [sent, read] = new Response(init.body).body!.tee();
    init.body = sent;
    return readStart(read, this.signal);
  }

  async #readRequest(request: Request): Promise<BodyRecord> {
    const type = request.headers.get('content-type') ?? '';
    const read = await readStart(request.clone().body!, this.signal);
    if (!('body' in read) || !type.startsWith('multipart/form-data')) return read;
    // It was made from a FormData, and has a random boundary.
    const form = new Response(read.body, { headers: { 'content-type': type } }).formData();
    return form.then(recordForm, () => read);
  }
}

function copyInit(init: RequestInit): RequestInit {
  const copy: Record<string, unknown> = { ...init };
  for (const name of INIT_MEMBERS) {
    const value = (init as Record<string, unknown>)[name];
    if (value !== undefined) copy[name] = name === 'body' || name === 'headers' ? copyOf(value) : value;
  }
  return copy;
}

function copyOf(value: unknown): unknown {
  if (types.isArrayBuffer(value)) return value.slice(0);
  if (ArrayBuffer.isView(value)) return Buffer.from(viewOf(value));
  if (Array.isArray(value)) return value.map(copyOf);
  switch (kindOf(value)) {
    case 'Headers':
      return new Headers(value as Headers);
    case 'URLSearchParams':
      return new URLSearchParams(value as URLSearchParams);
    case 'FormData': {
      const form = new FormData();
      for (const [name, entry] of value as FormData) form.append(name, entry);
      return form;
    }
    case 'Object':
      return (value as object).constructor?.name === 'Object' && !(Symbol.asyncIterator in (value as object))
        ? { ...(value as object) }
        : value;
    default:
      return value;
  }
}

/** Not by way of `Headers`, which would throw on just the values that an error may quote. */
function headerPairs(headers: unknown): [string, string][] {
  const isList = Array.isArray(headers) || ['Headers', 'Map'].includes(kindOf(headers));
  const pairs: unknown[] = isList ? [...(headers as Iterable<unknown>)] : Object.entries(headers ?? {});
  return pairs.filter(
    (pair): pair is [string, string] =>
      Array.isArray(pair) && pair.every((text) => typeof text === 'string') && pair.length === 2,
  );
}

const viewOf = (view: ArrayBufferView): Uint8Array =>
  new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

const isBlob = (value: unknown): value is Blob => ['Blob', 'File'].includes(kindOf(value));

/** By its fields, since the boundary between them is random. */
function recordForm(data: FormData): BodyRecord | Promise<BodyRecord> {
  const entries = [...data];
  if (!entries.some(([, value]) => isBlob(value)))
    return { form: entries.map(([name, body]) => ({ name, body })) };
  return readForm(entries);
}

async function readForm(entries: [string, string | File][]): Promise<BodyRecord> {
  const form = [];
  let room = MAX_BODY_BYTES;
  for (const [name, value] of entries) {
    if (typeof value === 'string') {
      form.push({ name, body: value });
    } else {
      form.push({ name, filename: value.name, type: value.type, ...(await readBlob(value, room)) });
      if (value.size <= room) room -= value.size;
    }
  }
  return { form };
}

async function readBlob(blob: Blob, room = MAX_BODY_BYTES): Promise<StoredBody> {
  if (blob.size <= room) return storedBody(new Uint8Array(await blob.arrayBuffer()));
  const meter = new BodyMeter();
  for await (const chunk of blob.stream()) meter.add(chunk as Uint8Array);
  return { omitted: meter.omitted() };
}

/** A stream can be read only once, so all that is read waits in memory to be sent. Past the limit, that stops. */
async function readStart(
  stream: ReadableStream<Uint8Array | string>,
  signal: AbortSignal | undefined,
): Promise<StoredBody | { omitted: object; continues: true }> {
  const reader = stream.getReader();
  // This is one branch of a tee, whose cancelling settles only with the other's.
  const stop = (): void => void reader.cancel().catch(() => {});
  const chunks: Uint8Array[] = [];
  let size = 0;
  signal?.throwIfAborted();
  signal?.addEventListener('abort', stop);
  try {
    while (size <= MAX_BODY_BYTES) {
      const { done, value } = await reader.read();
      signal?.throwIfAborted();
      if (done) return storedBody(Buffer.concat(chunks));
      chunks.push(Buffer.from(value));
      size += chunks.at(-1)!.length;
    }
    return { omitted: new BodyMeter().add(Buffer.concat(chunks, MAX_BODY_BYTES)).omitted(), continues: true };
  } finally {
    signal?.removeEventListener('abort', stop);
    stop();
  }
}
