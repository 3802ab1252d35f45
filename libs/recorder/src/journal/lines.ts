// The lines of a journal after its heading, each one canonical JSON. Version 1 has only steps, ops and `recorder`.
import {
  parseStrictJson,
  type CallForm,
  type Json,
  type JsonObject,
  type Op,
  type Step,
  type ToolRequest,
} from '#bundle';

/** A call that takes its index now, and its place in the chain when its op comes. */
export interface RequestLine extends RequestNotes {
  readonly call: number;
  readonly request: ToolRequest;
  readonly role: string;
}

/** Only an agent in another process has these. */
export interface RequestNotes {
  /** If the policy says `ask`, the agent asks its own user. */
  readonly delegated?: true;
  /** The agent's own name for the call. */
  readonly id?: string;
  readonly key?: string;
}

/** A step with no call. A key is in the line that it stands for, so that no crash can keep one without the other. */
export interface NoteLine {
  readonly key: string;
  readonly note: Step;
}

/** The key that came with a call's result. It counts once that result follows. */
export interface ResultKeyLine {
  readonly key: string;
  readonly keyOf: number;
}

/** A generator has yielded. The value is absent past the size limit, and in a replay. A hidden run encrypts it. */
export interface ChunkLine {
  readonly chunkOf: number;
  readonly value?: Json;
}

export interface FormLine {
  readonly form: CallForm;
  readonly formOf: number;
}

/** Dates the lines after it, in milliseconds since 1970; null where the time is not known. */
export interface TimeLine {
  readonly time: number | null;
}

/** A later one replaces an earlier one. */
export interface Facts {
  /** Known from the log's first acknowledgement. */
  recorder?: string;
  labels?: Readonly<Record<string, string>>;
  mcp_server?: JsonObject;
  /** Calls were open when a process died. */
  recovered?: true;
  /** The calls that recovery ended. Only a hidden run's journal gets those ends, whose salts could not be drawn again. */
  dropped?: number[];
}

export type CallLine = Step | Op | RequestLine | NoteLine | ResultKeyLine | ChunkLine | FormLine | TimeLine;

const FACTS: readonly string[] = [
  'recorder',
  'labels',
  'mcp_server',
  'recovered',
  'dropped',
] satisfies (keyof Facts)[];

export function isFacts(line: CallLine | Facts): line is Facts {
  return FACTS.some((name) => name in line);
}

const REQUEST = ',"request":';

/** The step of a call that has ended. */
export function stepOf({ request, role }: RequestLine, step: number): Step {
  return { action: '', is_final: false, role, step, thought: '', tool_requests: [request] };
}

/** The same from the line's text, which saves a fifth of sealing. Inside a string, a quote would be escaped. */
export function stepTextOf(request: string, step: number): string {
  const [start, end] = [request.indexOf(REQUEST) + REQUEST.length, request.lastIndexOf(',"role":"')];
  const role = request.slice(end, -1);
  return `{"action":"","is_final":false${role},"step":${step},"thought":"","tool_requests":[${request.slice(start, end)}]}`;
}

export function parseLine<Shape>(line: string): Shape {
  return parseStrictJson(line) as Shape;
}
