import { z } from 'zod';
import { exchange } from '#client';
import {
  formatWireJson,
  parseWireJson,
  type ApprovalDecision,
  type ApprovalRequest,
  type Approver,
} from '#recorder';
import { logger, reasonOf } from '#service';

const MAX_REPLY_BYTES = 64 * 1024;

const decisionSchema = z.object({
  approved: z.boolean(),
  by: z.string().regex(/\S/),
  note: z
    .string()
    .nullish()
    .transform((note) => note ?? undefined),
});

export interface ApproverSettings {
  readonly url: URL;
  readonly token: string | undefined;
  readonly timeoutMs: number;
}

/** Asks a web service for each decision. Whatever goes wrong is thrown, and so blocks the call. */
export class HttpApprover {
  private readonly waiting = new Set<AbortController>();
  private isStopped = false;

  constructor(private readonly settings: ApproverSettings) {}

  /** The approver of the run that has this name. */
  for(run: string): Approver {
    return (request) =>
      this.ask(run, request).catch((error: unknown) => {
        logger.warn({ run, cause: reasonOf(error) }, 'the approver gave no decision, so the call is blocked');
        throw error;
      });
  }

  /** A stop does not wait for a person. */
  stop(): void {
    this.isStopped = true;
    for (const controller of this.waiting) controller.abort(new Error('the collector is stopping'));
  }

  private async ask(run: string, { signal, ...call }: ApprovalRequest): Promise<ApprovalDecision> {
    if (this.isStopped) throw new Error('the collector is stopping');
    const { url, token, timeoutMs } = this.settings;
    const controller = new AbortController();
    const giveUp = (cause: string) => (): void => controller.abort(new Error(cause));
    const timer = setTimeout(giveUp(`it did not answer within ${timeoutMs / 1000} s`), timeoutMs);
    const onEnd = giveUp('the run ended first');
    signal.addEventListener('abort', onEnd);
    this.waiting.add(controller);
    try {
      const headers = {
        'content-type': 'application/json',
        ...(token && { authorization: `Bearer ${token}` }),
      };
      const init = {
        method: 'POST',
        headers,
        body: formatWireJson({ run, ...call }),
        signal: controller.signal,
      };
      const { status, text } = await exchange(url, init, timeoutMs, MAX_REPLY_BYTES);
      if (status < 200 || status > 299) throw new Error(`it answered HTTP ${status}`);
      return readDecision(text);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', onEnd);
      this.waiting.delete(controller);
    }
  }
}

function readDecision(text: string): ApprovalDecision {
  try {
    const { value, duplicates } = parseWireJson(text);
    if (duplicates === undefined) return decisionSchema.parse(value);
  } catch {
    // The parser's words would quote the reply.
  }
  throw new Error('its reply is not JSON like {"approved": true, "by": "a name"}');
}
