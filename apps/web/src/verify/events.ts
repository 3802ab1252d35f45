import { canonicalJson, isCall, isDrop, type Op, type RunRecords, type Step, type TraceEvent } from '#bundle';

export const EVENTS_PER_PAGE = 50;
/** Of each text. The rest is counted, and is in the bundle's files. */
const MAX_SHOWN = 4000;

export interface EventQuery {
  readonly start: number;
  /** Only the calls that the policy refused. */
  readonly refused: boolean;
}

export interface Excerpt {
  readonly text: string;
  readonly leftOut: number;
}

/** A step, a call or a line of a trace, cut down to what is shown. */
export interface ShownEvent {
  readonly kind: 'step' | 'executed' | 'failed' | 'dropped' | 'blocked' | 'phantom';
  readonly step: number;
  /** A step's role, or a call's tool. */
  readonly name: Excerpt;
  readonly details: readonly (readonly [label: string, value: Excerpt])[];
}

export interface EventPage extends EventQuery {
  readonly total: number;
  readonly events: readonly ShownEvent[];
}

type RunEvent = Step | Op | TraceEvent;

/** A run's events, in the order of its chain. */
export class RunEvents {
  private readonly all: readonly RunEvent[];
  private readonly refused: readonly RunEvent[];

  constructor({ steps, traceEvents }: RunRecords) {
    this.all = [...steps.flatMap(({ step, ops }) => [step, ...ops]), ...traceEvents];
    this.refused = steps.flatMap(({ ops }) => ops.filter((op) => !isCall(op)));
  }

  page({ start, refused }: EventQuery): EventPage {
    const events = refused ? this.refused : this.all;
    return {
      start,
      refused,
      total: events.length,
      events: events.slice(start, start + EVENTS_PER_PAGE).map(show),
    };
  }
}

function show(event: RunEvent): ShownEvent {
  const shown = (kind: ShownEvent['kind'], name: string, details: Record<string, string | undefined>) => ({
    kind,
    step: event.step,
    name: excerpt(name),
    details: Object.entries(details).flatMap(([label, text]) =>
      text ? [[label, excerpt(text)] as const] : [],
    ),
  });
  if ('thought' in event) return shown('step', event.role, { Thought: event.thought, Action: event.action });
  if ('content' in event) return shown('step', event.role, { Case: event.case_id, Content: event.content });

  // Start and approval steps name their call by this number.
  const request = { Call: `${event.tool_call_idx}`, Arguments: canonicalJson(event.request) };
  if (!isCall(event)) {
    return shown(event.disposition, event.tool_name, {
      ...request,
      Rule: event.rule_id,
      Reason: event.reason,
    });
  }
  const { outcome, fault } = event;
  // Only what the root covers is shown, and it does not cover a fault's parameters.
  const Fault = fault && `${fault.kind} (${fault.domain})`;
  return outcome.kind === 'ok'
    ? shown('executed', event.tool_name, { ...request, Output: canonicalJson(outcome.output), Fault })
    : shown(isDrop(event) ? 'dropped' : 'failed', event.tool_name, {
        ...request,
        Error: canonicalJson(outcome.error),
        Fault,
      });
}

function excerpt(text: string): Excerpt {
  return { text: text.slice(0, MAX_SHOWN).toWellFormed(), leftOut: Math.max(0, text.length - MAX_SHOWN) };
}
