// A policy's `ask`, put to the client's user as an elicitation. The server takes no part in it.
import { randomUUID } from 'node:crypto';
import type { ApprovalDecision, ApprovalRequest } from '#recorder';
import type { CallRequest, ClientCall } from './client-call.js';
import { formatLine, memberOf, type Message } from './messages.js';
import { formatWireJson, parseKeepingNumbers } from '#recorder';

const KEY = 'holdfast-approval';
/** Some clients accept a form that has no fields without showing it. */
const FORM = {
  type: 'object',
  properties: { note: { type: 'string', title: 'Note for the record (optional)' } },
};

/** Throws if no decision comes, which blocks the call. */
export async function askApproval(call: ClientCall, { reason }: ApprovalRequest): Promise<ApprovalDecision> {
  const { name, arguments: args } = call.params;
  call.stopped.throwIfAborted();
  const first = call.request!;
  // A person may take minutes, and other calls go ahead meanwhile.
  first.place?.();
  first.place = undefined;
  const message = `Holdfast: allow this call of ${visible(name)}?\nReason: ${reason}\nArguments: ${visible(args ?? {})}`;
  const responses = await call.ask({
    inputRequests: { [KEY]: { method: 'elicitation/create', params: { message, requestedSchema: FORM } } },
    requestState: `${KEY}-${randomUUID()}`,
  });
  const response = memberOf(responses, KEY);
  const action = memberOf(response, 'action');
  if (action !== 'accept' && action !== 'decline' && action !== 'cancel')
    throw new Error('the client gave no decision');
  const retry = call.request;
  if (retry && retry !== first) retry.line = approvedLine(first, retry);

  const note = action === 'cancel' ? 'dismissed' : memberOf(memberOf(response, 'content'), 'note');
  return {
    approved: action === 'accept',
    by: `the user of ${call.profile.name ?? 'the MCP client'}`,
    ...(typeof note === 'string' && note !== '' && { note }),
  };
}

/** A request that answers an approval which is not due is a new call, and the answer is none of the server's business. */
export function withoutStaleApproval(request: CallRequest): CallRequest {
  const { requestState } = request.params;
  if (typeof requestState !== 'string' || !requestState.startsWith(`${KEY}-`)) return request;
  const without = ({ requestState: _state, inputResponses: _responses, ...params }: Message): Message =>
    params;
  const message = messageIn(request);
  return {
    ...request,
    params: without(request.params),
    line: formatLine({ ...message, params: without(message.params) }),
  };
}

/** The request that was approved, under the id and progress token that the client now listens to. */
function approvedLine(first: CallRequest, retry: CallRequest): string {
  const message = messageIn(retry);
  return formatLine({ ...message, params: { ...messageIn(first).params, _meta: message.params._meta } });
}

function messageIn({ line }: CallRequest): Message & { params: Message } {
  return parseKeepingNumbers(line.toString().trim()) as Message & { params: Message };
}

/** As JSON in which no character can hide or reorder another. */
function visible(value: unknown): string {
  return formatWireJson(value).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}
