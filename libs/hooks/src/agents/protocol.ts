// Makes a protocol from what is particular to one agent. The rules for replies and failures are the same for all.
import {
  HookEventError,
  type HookEvent,
  type HookProtocol,
  type HookReply,
  type HookVerdict,
} from '../event.js';
import { AgentInput, eventNameOf, IGNORED, isRequest } from './input.js';

/** Long enough for a collector's approver to ask a person. Each agent's settings state it, since the defaults differ. */
export const TIMEOUT_SECONDS = 60;

export interface Agent {
  readonly title: string;
  readonly settingsFile: string;
  readonly conversationMember: string;
  readonly requestEvent: string;
  readonly endEvent: string;
  /** How long the end event may take, whatever the version and wherever its settings are. */
  readonly endLimitMs: number;
  /** The other events that are recorded, by name. */
  readonly events: Readonly<Record<string, (input: AgentInput) => HookEvent>>;
  /** Only for an agent that enforces it. Gives undefined where it would not for this request. */
  ask?(input: AgentInput, reason: string): object | undefined;
  deny(reason: string): object;
  /** Leaves the decision to the agent's own permissions. */
  proceed(event: string | undefined): object;
  /** Shows a line to the user. */
  notice(text: string): object;
  /** The settings for one event. `isGate`: the agent must block the call if the command crashes or is slow. */
  hook(command: string, event: { readonly isGate: boolean; readonly isEnd: boolean }): object;
  /** What the settings need beside `hooks`. */
  readonly otherSettings?: object;
}

/** Reasons come from a policy, an approver or a path, and end up in a terminal. */
const oneLine = (text: string): string => text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]+/gu, ' ').trim();

const json = (value: object, stderr = ''): HookReply => ({
  stdout: `${JSON.stringify(value)}\n`,
  stderr,
  status: 0,
});

/** Never empty: Codex takes a refusal with no reason for a broken hook, and runs the tool. */
function explain(what: string, { ruleId, reason }: HookVerdict): string {
  return oneLine(`Holdfast ${what}${ruleId ? ` (rule ${ruleId})` : ''}${reason ? `: ${reason}` : ''}`);
}

export function defineProtocol(agent: Agent): HookProtocol {
  const read = (input: unknown): AgentInput => new AgentInput(input, agent.conversationMember);
  const readers = new Map(Object.entries(agent.events))
    .set(agent.requestEvent, (input) => input.request(agent.ask?.(input, '') !== undefined))
    .set(agent.endEvent, (input) => input.end());

  function answer(input: unknown, verdict: HookVerdict | undefined): object {
    if (verdict === undefined || verdict.verdict === 'allow') return agent.proceed(eventNameOf(input));
    const question =
      verdict.verdict === 'ask' ? agent.ask?.(read(input), explain('asks for approval', verdict)) : undefined;
    return question ?? agent.deny(explain('blocked this call', verdict));
  }

  return {
    settingsFile: agent.settingsFile,
    timeLimitsMs: { event: TIMEOUT_SECONDS * 1000, end: agent.endLimitMs },

    parse(input) {
      const reader = readers.get(read(input).requiredText('hook_event_name'));
      if (reader !== undefined) return reader(read(input));
      // To ignore it would let every call through unrecorded.
      if (isRequest(input)) {
        throw new HookEventError(
          `the event is not from ${agent.title}; name the right agent in the hook's command`,
        );
      }
      return IGNORED;
    },

    reply(input, verdict, notice) {
      const shown = notice === undefined ? {} : agent.notice(oneLine(`Holdfast: ${notice}`));
      return json({ ...shown, ...answer(input, verdict) });
    },

    failure(input, message, isUnderPolicy) {
      const event = eventNameOf(input);
      if (isUnderPolicy && (event === undefined || isRequest(input))) {
        const reason = oneLine(
          `Holdfast blocked this call, since it could not check and record it: ${message}`,
        );
        // Status 2 refuses in every agent's protocol. But at the end of a turn it means "go on", so it needs a known event.
        const isForeign = event !== undefined && event !== agent.requestEvent;
        return isForeign
          ? { stdout: '', stderr: `${reason}\n`, status: 2 }
          : json(agent.deny(reason), `${reason}\n`);
      }
      const warning = oneLine(`Holdfast could not record this event: ${message}`);
      const reply = json({ ...agent.notice(warning), ...agent.proceed(event) }, `${warning}\n`);
      // At the end no reply is read, and only a hook that fails is shown.
      return event === agent.endEvent ? { ...reply, status: 1 } : reply;
    },

    settings(command, isUnderPolicy) {
      const hooks = [...readers.keys()].map((event): [string, object[]] => {
        const isGate = isUnderPolicy && event === agent.requestEvent;
        return [event, [agent.hook(command, { isGate, isEnd: event === agent.endEvent })]];
      });
      return { ...agent.otherSettings, hooks: Object.fromEntries(hooks) };
    },
  };
}
