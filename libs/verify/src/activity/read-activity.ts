import {
  BundleError,
  decodeUtf8,
  DETAILS_FILE,
  hashFile,
  isCall,
  isDrop,
  isJsonObject,
  matchRecorderSteps,
  OBSERVED_ROLE,
  openText,
  openValue,
  requirePath,
  type Approval,
  type BundleFiles,
  type Inspection,
  type Json,
  type JsonObject,
  type Manifest,
  type Op,
  type Opened,
  type RunRecords,
  type Step,
  type TraceEvent,
} from '#bundle';
import { contentsOf, type Activity, type CallItem, type Content, type Item } from './activity.js';
import { parseJson, storedMessage, storedText } from './value.js';

type Digests = Pick<ReadonlySet<string>, 'has'>;

/**
 * What the agent did, from the very inspection that a verdict rests on; that must have been made with `records`.
 * Only the run details are read again, and they count only with the hash that the inspected manifest has for them.
 * `erased` has the digests that the erasures which count name.
 */
export async function readActivity(
  files: BundleFiles,
  { root, agent, observed, records }: Inspection,
  erased: Digests = new Set(),
): Promise<Activity> {
  if (records === undefined) throw new TypeError('the bundle was inspected without its records');
  const details = await readDetails(files, records.manifest);
  const { labels, mcp_server: mcpServer, calls } = details ?? {};
  const list = new ItemList(records, erased, Array.isArray(calls) ? calls : [], observed === true);
  return {
    root,
    hidden: records.openings !== undefined,
    agent: agent && storedText(agent),
    labels: Object.entries(isJsonObject(labels) ? labels : {}).flatMap(([name, value]) =>
      typeof value === 'string' ? [[storedText(name), storedText(value)] as const] : [],
    ),
    ...(isJsonObject(mcpServer) && { mcpServer }),
    ...(details === undefined && { detailsUnreadable: true }),
    items: list.build(),
  };
}

/** Empty if the bundle has none, and undefined if they are not what the manifest lists. */
async function readDetails(files: BundleFiles, manifest?: Manifest): Promise<JsonObject | undefined> {
  if (manifest?.nix_provenance_json !== DETAILS_FILE) return {};
  try {
    const bytes = await files.read(await requirePath(files, DETAILS_FILE));
    if (hashFile(bytes) !== manifest.artifact_hashes[DETAILS_FILE]) return undefined;
    const details = parseJson(decodeUtf8(bytes));
    return isJsonObject(details) && details.schema_version === 1 ? details : undefined;
  } catch (error) {
    if (error instanceof BundleError) return undefined;
    throw error;
  }
}

type Draft<T> = { -readonly [Name in keyof T]: T[Name] };

const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z$/;

class ItemList {
  readonly #items: Item[] = [];

  constructor(
    private readonly records: RunRecords,
    private readonly erased: Digests,
    private readonly details: readonly Json[],
    private readonly isObserved: boolean,
  ) {}

  build(): Item[] {
    const { steps, traceEvents } = this.records;
    for (const event of traceEvents) this.#addLine(event);

    // A start or approval step that breaks a rule is not in `started`, and so is listed as the step that it is.
    const { started } = matchRecorderSteps(steps);
    const startedAt = new Map<Step, [Op, Step]>();
    const approvals = new Set<Step>();
    for (const { step, ops } of steps) {
      for (const op of ops) {
        const { start, approval } = started.get(op.tool_call_idx) ?? {};
        if (start) startedAt.set(start, [op, step]);
        if (approval) approvals.add(approval.step);
      }
    }

    const open = new Map<Op, Draft<CallItem>>();
    for (const { step, ops } of steps) {
      const [requested, ending] = startedAt.get(step) ?? [];
      if (requested && ending) {
        const { decision } = started.get(requested.tool_call_idx)!.approval ?? {};
        open.set(requested, this.#addCall(requested, ending, decision));
      } else if (!approvals.has(step)) {
        if (ops.length === 0 || step.thought !== '' || step.action !== '') this.#addStep(step);
      }
      for (const op of ops) {
        const item = open.get(op);
        if (item === undefined) this.#addCall(op, step);
        else this.#close(item);
      }
    }
    return this.#items;
  }

  #close(item: Draft<CallItem>): void {
    const last = this.#items.at(-1)!;
    if (last !== item) item.openUntil = last.kind === 'call' ? { call: last.call } : { step: last.step };
  }

  #addLine({ step, role, run_id: run, case_id, content: value }: TraceEvent): void {
    const content = { state: 'shown', value } as const;
    const index = this.#items.length;
    this.#items.push({ kind: 'line', index, step, role, digests: [], run, case: case_id, content });
  }

  #addStep({ step, role, thought, action, is_final }: Step): void {
    this.#add({
      kind: 'step',
      index: this.#items.length,
      step,
      role: storedText(role),
      digests: [],
      ...(thought !== '' && { thought: this.#text(thought) }),
      ...(action !== '' && { action: this.#text(action) }),
      ...(is_final && { final: true }),
    });
  }

  #addCall(op: Op, { step, role }: Step, approval?: Approval): Draft<CallItem> {
    const { openings } = this.records;
    const item: Draft<CallItem> = {
      kind: 'call',
      index: this.#items.length,
      step,
      role: storedText(role),
      digests: [],
      call: op.tool_call_idx,
      tool: storedText(op.tool_name),
      arguments: this.#content(openValue(op.request, openings)),
      outcome: isCall(op) ? 'ok' : op.disposition,
    };
    if (approval) {
      const { approved, by, note } = approval;
      item.approval = { approved, by: this.#text(by), ...(note !== undefined && { note: this.#text(note) }) };
    }
    if (isCall(op)) {
      const { outcome, fault } = op;
      if (outcome.kind === 'ok') item.output = this.#content(openValue(outcome.output, openings));
      else {
        const { error_kind: kind, message } = outcome.error;
        item.outcome = isDrop(op) ? 'dropped' : 'error';
        item.error = { kind, ...(message !== undefined && { message: this.#text(message, storedMessage) }) };
      }
      const output = item.output?.state === 'shown' ? item.output.value : undefined;
      if (isJsonObject(output) && output.isError === true) item.isError = true;
      if (fault) item.fault = fault.kind;
      if (this.isObserved || role === OBSERVED_ROLE) item.observed = true;
    } else {
      const { rule_id: rule, reason } = op;
      item.refusal = { ...(rule !== undefined && { rule: storedText(rule) }), reason: storedText(reason) };
    }
    this.#addDetails(item);
    return this.#add(item);
  }

  #addDetails(item: Draft<CallItem>): void {
    const details = this.details[item.call];
    if (!isJsonObject(details) || details.call !== item.call) return;
    for (const name of ['started', 'ended'] as const) {
      const time = details[name];
      if (typeof time === 'string' && TIME.test(time)) item[name] = time;
    }
    if (typeof details.id === 'string') item.id = storedText(details.id);
  }

  #add<T extends Draft<Item>>(item: T): T {
    if (this.records.openings)
      item.digests = [...new Set(contentsOf(item).flatMap(([, { digest }]) => digest ?? []))];
    this.#items.push(item);
    return item;
  }

  #text(stored: string, read: (text: string) => Json = storedText): Content {
    const opened = openText(stored, this.records.openings);
    const isText = opened.missing === undefined && typeof opened.value === 'string';
    return this.#content(isText ? { ...opened, value: read(opened.value) } : opened);
  }

  #content(opened: Opened<Json>): Content {
    if (opened.missing === undefined) return { state: 'shown', ...opened };
    return { state: this.erased.has(opened.missing) ? 'erased' : 'withheld', digest: opened.missing };
  }
}
