// Sends an event to a collector's POST /hooks, again and again until it has an answer.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { exchange, ExchangeError, isLoopback, withJitter } from '#client';
import { formatWireJson } from '#recorder';
import { reasonOf } from '#service/reason';
import { HookError } from '../errors.js';
import type { AgentName, RecordedEvent } from '../event.js';
import type { Deadline, Destination } from '../hook.js';
import type { Recorded } from '../record-event.js';
import { conversationSecret } from './secret.js';

/** Enough for a collector to restart. */
const RETRY_FOR_MS = 5000;
const PAUSE_MS = 250;
const MAX_REPLY_BYTES = 2 ** 20;
/** Longer than any hook's deadline, which is what ends a wait. */
const SILENCE_MS = 60_000;
const TRANSIENT_STATUSES = [408, 429, 502, 503, 504];
const VERDICTS: readonly unknown[] = ['allow', 'block', 'phantom'];

export interface CollectorOptions {
  readonly agent: AgentName;
  readonly url: string;
  readonly token?: string;
  /** A collector that cannot hide refuses the member, and so records nothing in the clear. */
  readonly hide?: boolean;
}

interface Reply {
  readonly status: number;
  readonly text: string;
}

type Post = () => Promise<Reply>;

export function collectorDestination({ agent, url: given, token, hide }: CollectorOptions): Destination {
  const base = collectorUrl(given);
  if (token !== undefined && !/^[!-~]+$/.test(token))
    throw new HookError('invalid_option', "the collector's token has a space, or a character outside ASCII");
  return async (event, deadline) => {
    const url = new URL(`${base}/hooks`);
    const body = formatWireJson({
      agent,
      secret: conversationSecret(agent, event.conversation),
      event,
      hide,
    });
    const headers = {
      'content-type': 'application/json',
      'idempotency-key': randomUUID(),
      ...(token !== undefined && { authorization: `Bearer ${token}` }),
    };
    const post: Post = mayNeedProxy(url)
      ? () => exchange(url, { method: 'POST', headers, body }, SILENCE_MS, MAX_REPLY_BYTES)
      : () => postDirectly(url, headers, body);
    return recordedIn(await insist(post, `the collector at ${base}`, deadline), event, base);
  };
}

/** In one spelling. Errors do not quote it: it may hold a password. */
export function collectorUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url === undefined || !/^https?:$/.test(url.protocol) || url.href !== url.origin + url.pathname)
    throw new HookError(
      'invalid_option',
      '--collector must be a URL like http://127.0.0.1:4318, with no password, query or fragment',
    );
  return url.href.replace(/\/+$/, '');
}

async function insist(post: Post, collector: string, deadline: Deadline): Promise<Reply> {
  deadline.waitFor(collector);
  for (let heardAt = Date.now(); ;) {
    const reply = await post().catch((error: unknown) => error as Error);
    if (reply instanceof Error) {
      const isLasting = reply instanceof ExchangeError && reply.code !== 'no_connection';
      if (isLasting || Date.now() - heardAt > RETRY_FOR_MS)
        throw new HookError(
          'collector_unavailable',
          `cannot reach ${collector}: ${reasonOf(reply)}; is "holdfast collect" running there?`,
        );
      deadline.waitFor(`${collector} (${reasonOf(reply)})`);
    } else if (reply.status === 202) {
      heardAt = Date.now();
      deadline.waitFor(`the approver, or the log, behind ${collector}`);
      deadline.extend();
    } else if (!TRANSIENT_STATUSES.includes(reply.status) || Date.now() - heardAt > RETRY_FOR_MS)
      return reply;
    await sleep(withJitter(PAUSE_MS));
  }
}

/** Whatever else answers at that address must not pass for an "allow". */
function recordedIn({ status, text }: Reply, { kind }: RecordedEvent, base: string): Recorded {
  const { recorded, verdict, reason, ruleId, notice, detail } = membersOf(text);
  if (status === 200 && recorded === kind && (kind !== 'request' || VERDICTS.includes(verdict))) {
    const decided = { verdict: verdict as 'allow' | 'block' | 'phantom', reason, ruleId };
    return { verdict: kind === 'request' ? decided : undefined, notice };
  }
  const advice = status === 401 ? '; set HOLDFAST_COLLECTOR_TOKEN or HOLDFAST_COLLECTOR_TOKEN_FILE' : '';
  const cause = detail === undefined ? ', and not as a collector does' : `: ${detail.slice(0, 1000)}`;
  throw new HookError('collector_refused', `${base} answered HTTP ${status}${cause}${advice}`);
}

function membersOf(text: string): Partial<Record<string, string>> {
  try {
    const members = Object.entries(JSON.parse(text) as Record<string, string>);
    return Object.fromEntries(members.filter(([, value]) => typeof value === 'string'));
  } catch {
    return {};
  }
}

function mayNeedProxy(url: URL): boolean {
  const variable = `${url.protocol.slice(0, -1)}_proxy`;
  return !isLoopback(url) && Boolean(process.env[variable] || process.env[variable.toUpperCase()]);
}

/** Not by `exchange`: loading `fetch` takes longer than all the rest of a hook. */
function postDirectly(url: URL, headers: Record<string, string>, body: string): Promise<Reply> {
  const { request } =
    url.protocol === 'https:'
      ? process.getBuiltinModule('node:https')
      : process.getBuiltinModule('node:http');
  return new Promise((resolve, reject) => {
    const sent = request(url, { method: 'POST', headers, agent: false }, (response) => {
      let text = '';
      response.setEncoding('utf8').on('error', reject);
      response.on('data', (chunk: string) => {
        text += chunk;
        if (text.length > MAX_REPLY_BYTES)
          sent.destroy(new ExchangeError('too_large', 'its reply is too large'));
      });
      response.on('end', () => resolve({ status: response.statusCode!, text }));
    });
    sent.on('error', reject).end(body);
  });
}
