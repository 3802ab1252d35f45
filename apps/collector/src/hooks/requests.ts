// What POST /hooks takes and gives. The event is that of libs/hooks/src/event.ts, the same for every agent.
import { z } from 'zod';
import { AGENT_NAMES } from '#hooks';

const MAX_LABELS = 16;

const text = z.string('must be a string');
const name = text.min(1, 'must not be empty');
const value = z.unknown().refine((given) => given !== undefined, 'is required');

const inConversation = {
  conversation: name,
  labels: z
    .record(z.string().regex(/^\w{1,64}$/), text)
    .refine((labels) => Object.keys(labels).length <= MAX_LABELS, `must be ${MAX_LABELS} at most`),
};
const ofCall = { ...inConversation, id: name.optional(), tool: name, arguments: value };

export const hookSchema = z.strictObject({
  agent: z.enum(AGENT_NAMES),
  secret: text
    .regex(/^[0-9a-f]{64}$/, 'must be 64 hex digits')
    .describe("The same for all of a conversation's events, and the only way to write to its runs"),
  hide: z
    .boolean()
    .optional()
    .describe("Hide this conversation's values, even if the collector has no --hide"),
  event: z.discriminatedUnion('kind', [
    z.strictObject({
      kind: z.literal('note'),
      ...inConversation,
      id: name.optional(),
      role: z.enum(['user', 'assistant', 'subagent', 'system']),
      text,
    }),
    z.strictObject({ kind: z.literal('request'), ...ofCall, canAsk: z.boolean() }),
    z.strictObject({
      kind: z.literal('result'),
      ...ofCall,
      outcome: z.union([z.strictObject({ output: value }), z.strictObject({ error: value })]),
    }),
    z.strictObject({ kind: z.literal('end'), ...inConversation }),
  ]),
});

export const recordedSchema = z.object({
  recorded: z.enum(['note', 'request', 'result', 'end']).describe("The event's kind"),
  verdict: z.enum(['allow', 'block', 'phantom']).optional().describe('For a request'),
  reason: z.string().optional(),
  ruleId: z.string().optional(),
  notice: z.string().optional().describe('For the user'),
});
