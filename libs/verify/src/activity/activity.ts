// What the agent did, as plain data. Every text in it is the run's own: escape it for a terminal or a page.
import type { Fault, Json, JsonObject, ToolError } from '#bundle';

/**
 * A value in its stored form, for `readValue`. Only a hidden value has a `digest`. The state is never taken from
 * the value, so nothing that an agent writes can pass for a withheld one.
 */
export type Content =
  | { readonly state: 'shown'; readonly value: Json; readonly digest?: string }
  | { readonly state: 'withheld' | 'erased'; readonly digest: string };

interface Placed {
  /** Its place in `Activity.items`. */
  readonly index: number;
  readonly step: number;
  readonly role: string;
  /** Of all its hidden values, whatever their state. */
  readonly digests: readonly string[];
}

/** It stands where it was requested, with its start and approval steps folded in. `step` is where it ended. */
export interface CallItem extends Placed {
  readonly kind: 'call';
  /** Its `tool_call_idx`. */
  readonly call: number;
  readonly tool: string;
  readonly arguments: Content;
  /** `dropped`: the answer is lost, and the tool may have run. `blocked` and `phantom`: it did not run. */
  readonly outcome: 'ok' | 'error' | 'dropped' | 'blocked' | 'phantom';
  readonly output?: Content;
  /** The output has `isError: true`, which is how an MCP tool reports that it failed. */
  readonly isError?: true;
  readonly error?: { readonly kind: ToolError['error_kind']; readonly message?: Content };
  /** Injected by the recorder. */
  readonly fault?: Fault['kind'];
  readonly refusal?: { readonly rule?: string; readonly reason: string };
  readonly approval?: { readonly approved: boolean; readonly by: Content; readonly note?: Content };
  /** It was reported after it had run, so nothing could stop it. */
  readonly observed?: true;
  /** The last item that began while this call was open, if any did. */
  readonly openUntil?: { readonly call: number } | { readonly step: number };
  /** These three are outside the root. */
  readonly started?: string;
  readonly ended?: string;
  readonly id?: string;
}

/** A step's own text. An empty thought or action is left out. */
export interface StepItem extends Placed {
  readonly kind: 'step';
  readonly thought?: Content;
  readonly action?: Content;
  readonly final?: true;
}

/** A line of a trace bundle. */
export interface LineItem extends Placed {
  readonly kind: 'line';
  readonly run: number;
  readonly case: string;
  readonly content: Content;
}

export type Item = CallItem | StepItem | LineItem;

export interface Activity {
  readonly root: string;
  readonly hidden: boolean;
  /** This, the labels, the server and the calls' times and ids are outside the root: see `Verdict.covers`. */
  readonly agent?: string;
  readonly labels: readonly Label[];
  readonly mcpServer?: JsonObject;
  /** The manifest lists run details that are missing, changed or malformed, so none of them is here. */
  readonly detailsUnreadable?: true;
  readonly items: readonly Item[];
}

export type Label = readonly [name: string, value: string];

export type ContentName = 'arguments' | 'by' | 'note' | 'output' | 'error' | 'thought' | 'action' | 'content';

/** An item's values, in the order in which they came about. */
export function contentsOf(item: Item): [ContentName, Content][] {
  const found: [ContentName, Content][] = [];
  const add = (name: ContentName, content: Content | undefined): unknown =>
    content && found.push([name, content]);
  if (item.kind === 'call') {
    add('arguments', item.arguments);
    add('by', item.approval?.by);
    add('note', item.approval?.note);
    add('output', item.output);
    add('error', item.error?.message);
  } else if (item.kind === 'step') {
    add('thought', item.thought);
    add('action', item.action);
  } else add('content', item.content);
  return found;
}

/** `call 3`, `step 7`, or `run 0 step 7` in a trace bundle. */
export function itemName(item: Item): string {
  if (item.kind === 'call') return `call ${item.call}`;
  return item.kind === 'step' ? `step ${item.step}` : `run ${item.run} step ${item.step}`;
}
