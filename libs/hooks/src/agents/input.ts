// Reads the members of an agent's event. By hand, since a schema library would add to the start of every hook.
import {
  HookEventError,
  type HookEvent,
  type NoteEvent,
  type RequestEvent,
  type ResultEvent,
} from '../event.js';

export const IGNORED: HookEvent = { kind: 'ignored' };

/** What the agents call the event before a tool runs. */
const REQUEST_EVENTS = new Set<unknown>(['PreToolUse', 'BeforeTool', 'preToolUse']);

/** Undefined if `value` is no object, or has no such member. A null counts as absent. */
export function memberOf(value: unknown, name: string): unknown {
  if (typeof value !== 'object' || value === null || !Object.hasOwn(value, name)) return undefined;
  return (value as Record<string, unknown>)[name] ?? undefined;
}

/** Undefined unless the member is a string with something in it. */
export function textOf(value: unknown, name: string): string | undefined {
  const member = memberOf(value, name);
  return typeof member === 'string' && member !== '' ? member : undefined;
}

export const eventNameOf = (input: unknown): string | undefined => textOf(input, 'hook_event_name');

export const isRequest = (input: unknown): boolean => REQUEST_EVENTS.has(eventNameOf(input));

/** One event, with the members that the four agents name alike. */
export class AgentInput {
  constructor(
    readonly raw: unknown,
    private readonly conversationMember: string,
  ) {}

  member(name: string): unknown {
    return memberOf(this.raw, name);
  }

  text(name: string): string | undefined {
    return textOf(this.raw, name);
  }

  requiredText(name: string): string {
    const text = this.text(name);
    if (text === undefined) throw new HookEventError(`the event's ${name} is missing, empty or not a string`);
    return text;
  }

  /** A turn may end with no words, and a prompt may be only a picture. */
  note(role: NoteEvent['role'], text: string | undefined, id?: string): HookEvent {
    if (text === undefined) return IGNORED;
    return { kind: 'note', ...this.conversation(), role, text, ...(id !== undefined && { id }) };
  }

  /** A call that the agent itself refused. As a result, it would say that the tool ran, and that it was approved. */
  denial(reason: string | undefined): HookEvent {
    const text = `${this.requiredText('tool_name')} was denied${reason === undefined ? '' : `: ${reason}`}`;
    return this.note('system', text, this.text('tool_use_id'));
  }

  request(canAsk: boolean): RequestEvent {
    return { kind: 'request', ...this.call(), canAsk };
  }

  result(outcome: ResultEvent['outcome']): ResultEvent {
    return { kind: 'result', ...this.call(), outcome };
  }

  end(): HookEvent {
    return { kind: 'end', ...this.conversation() };
  }

  private call(): Omit<RequestEvent, 'kind' | 'canAsk'> {
    const id = this.text('tool_use_id');
    return {
      ...this.conversation(),
      ...(id !== undefined && { id }),
      tool: this.requiredText('tool_name'),
      arguments: this.member('tool_input') ?? {},
    };
  }

  private conversation(): Pick<RequestEvent, 'conversation' | 'labels'> {
    // Cursor gives a cwd only with a shell command.
    const cwd = textOf(this.member('workspace_roots'), '0') ?? this.text('cwd');
    const model = this.text('model');
    return {
      conversation: this.requiredText(this.conversationMember),
      labels: { ...(cwd !== undefined && { cwd }), ...(model !== undefined && { model }) },
    };
  }
}
