// What the coding agents' hook protocols have in common. An event is plain JSON, since it also goes to a collector.
import type { Decision, Outcome } from '#recorder';

export const AGENT_NAMES = ['claude-code', 'codex', 'gemini', 'cursor'] as const;
export type AgentName = (typeof AGENT_NAMES)[number];

interface InConversation {
  /** As the agent gave it: not empty, but not yet safe as a name. Only Cursor gives a subagent its own. */
  readonly conversation: string;
  /** For a run that this event starts: `cwd` and `model`, where the agent says them. */
  readonly labels: Readonly<Record<string, string>>;
}

interface OfCall extends InConversation {
  /** Without one, a result is matched to its request by tool and arguments. */
  readonly id?: string;
  readonly tool: string;
  readonly arguments: unknown;
}

export interface NoteEvent extends InConversation {
  readonly kind: 'note';
  /** `system` is the agent's program, where it speaks for neither its user nor its model. */
  readonly role: 'user' | 'assistant' | 'subagent' | 'system';
  readonly text: string;
  /** A note with the same id, role and text is the same note. */
  readonly id?: string;
}

/** The tool has not run yet, and the agent waits for the verdict. */
export interface RequestEvent extends OfCall {
  readonly kind: 'request';
  /** The agent can be made to ask its user about this call, and will not run it without a yes. */
  readonly canAsk: boolean;
}

export interface ResultEvent extends OfCall {
  readonly kind: 'result';
  readonly outcome: Outcome;
}

export interface EndEvent extends InConversation {
  readonly kind: 'end';
}

export type RecordedEvent = NoteEvent | RequestEvent | ResultEvent | EndEvent;
export type HookEvent = RecordedEvent | { readonly kind: 'ignored' };

/** The input is not an event of this agent. The message names what is wrong, and quotes no value. */
export class HookEventError extends Error {
  override readonly name = 'HookEventError';
}

export type HookVerdict = Pick<Decision, 'verdict' | 'reason' | 'ruleId'>;

/** What the hook's process prints, and its exit status. */
export interface HookReply {
  readonly stdout: string;
  readonly stderr: string;
  readonly status: number;
}

/** `input` is always what the agent sent, as `parseWireJson` gives it. */
export interface HookProtocol {
  /** Throws `HookEventError`. */
  parse(input: unknown): HookEvent;
  /** The reply once the event is recorded or ignored. A request has a verdict. A notice is for the user, and decides nothing. */
  reply(input: unknown, verdict?: HookVerdict, notice?: string): HookReply;
  /**
   * The reply when the event could not be recorded; `input` is undefined if it was not JSON. Under a policy this refuses
   * whatever may be a request. It is only a warning where a refusal would make the agent loop or lose work.
   */
  failure(input: unknown, message: string, isUnderPolicy: boolean): HookReply;
  /** How long the agent waits for the hook, with the settings below. After that it kills the hook and carries on. */
  readonly timeLimitsMs: { readonly event: number; readonly end: number };
  /** Where the settings go, for all of a user's projects. */
  readonly settingsFile: string;
  /** The settings that run `command`, a line for the shell, on each event that is recorded. To be printed as JSON. */
  settings(command: string, isUnderPolicy: boolean): object;
}
