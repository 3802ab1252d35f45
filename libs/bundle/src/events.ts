// What the chain hashes of each record. An event is canonical JSON written out by hand, members in sorted
// order: building an object for `canonicalJson` would add 6% to checking a bundle.
import { WitnessChain } from './chain.js';
import { canonicalJson, canonicalString } from './json/canonical.js';
import type { AnsweredStep } from './pair-steps.js';
import {
  isCall,
  type Call,
  type Op,
  type Phantom,
  type Step,
  type TraceEvent,
  type Witnessed,
} from './records.js';

const toolName = (name: string): string => canonicalString(name.toLowerCase());

export function stepEvent(step: Step): string {
  let requests = '';
  for (const { tool_name, arguments: args } of step.tool_requests) {
    requests += `${requests === '' ? '' : ','}{"arguments":${canonicalJson(args)},"tool_name":${toolName(tool_name)}}`;
  }
  return (
    `{"action":${canonicalString(step.action)},"is_final":${step.is_final},"role":${canonicalString(step.role)},` +
    `"step":${step.step},"thought":${canonicalString(step.thought)},"tool_requests":[${requests}]}`
  );
}

export function opEvent(op: Op): string {
  const head = isCall(op) ? callMembers(op) : phantomMembers(op);
  return `{${head},"step":${op.step},"tool_call_idx":${op.tool_call_idx},"tool_name":${toolName(op.tool_name)}}`;
}

function callMembers({ fault, outcome, request }: Call): string {
  const faultMember = fault ? `"fault":${canonicalJson({ domain: fault.domain, kind: fault.kind })},` : '';
  const result =
    outcome.kind === 'ok'
      ? `"output":${canonicalJson(outcome.output)}`
      : `"error":${canonicalJson(outcome.error)}`;
  return `${faultMember}"outcome":{${result}},"request":${canonicalJson(request)}`;
}

function phantomMembers({ disposition, reason, request, rule_id }: Phantom): string {
  return canonicalJson({ disposition, reason, request, rule_id }).slice(1, -1);
}

export function chainAgentRun(witnessed: Witnessed, steps: readonly AnsweredStep[]): WitnessChain {
  const chain = new WitnessChain(canonicalJson(witnessed));
  for (const { step, ops } of steps) {
    chain.append(stepEvent(step));
    for (const op of ops) chain.append(opEvent(op));
  }
  return chain;
}

export function chainTraceRun(witnessed: Witnessed, events: Iterable<TraceEvent>): WitnessChain {
  const chain = new WitnessChain(canonicalJson(witnessed));
  for (const event of events) chain.append(canonicalJson(event));
  return chain;
}
