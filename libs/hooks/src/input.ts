// Reads the one event that an agent writes to a hook's stdin.
import type { Readable } from 'node:stream';
import { parseWireJson } from '#recorder';
import { reasonOf } from '#service/reason';
import { HookError } from './errors.js';

export const MAX_EVENT_BYTES = 32 * 2 ** 20;
/** Every agent names the event in this member, as a rule ahead of any large one. */
const EVENT_NAME = 'hook_event_name';
const SEARCHED_BYTES = 2 ** 16;
const DISCARD_MS = 1000;

export class HookInput {
  private readonly chunks: Buffer[] = [];
  private parsed?: { readonly value: unknown };

  /** The event or, if it could not be read, as much as tells what kind of failure the agent can take. */
  get value(): unknown {
    if (this.parsed) return this.parsed.value;
    const name = eventNameIn(Buffer.concat(this.chunks).toString('latin1', 0, SEARCHED_BYTES));
    return name === undefined ? undefined : { [EVENT_NAME]: name };
  }

  /** `isAmbiguous`: a member is named twice, so the agent may mean another value than the one read here. */
  async read(stream: Readable): Promise<{ isAmbiguous: boolean }> {
    await this.readAll(stream);
    let text: string;
    try {
      text = new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(this.chunks));
    } catch {
      throw unreadable('is not UTF-8');
    }
    if (text.trim() === '')
      throw unreadable('is empty; a coding agent runs this command (see --print-config)');
    let duplicates;
    try {
      ({ duplicates } = this.parsed = parseWireJson(text));
    } catch {
      // The parser's message would quote the event.
      throw unreadable('is not JSON');
    }
    if (duplicates !== 'envelope') return { isAmbiguous: duplicates !== undefined };
    // The event's name may be the member in doubt.
    if (text.split(`"${EVENT_NAME}"`).length > 2) this.parsed = { value: undefined };
    throw ambiguous();
  }

  private readAll(stream: Readable): Promise<void> {
    return new Promise((resolve, reject) => {
      let size = 0;
      let discarding: NodeJS.Timeout | undefined;
      const end = (): void =>
        size > MAX_EVENT_BYTES
          ? reject(unreadable(`is larger than the limit of ${MAX_EVENT_BYTES / 2 ** 20} MiB`))
          : resolve();
      stream.on('data', (chunk: Buffer) => {
        size += chunk.length;
        if (size <= MAX_EVENT_BYTES) this.chunks.push(chunk);
        // The rest is discarded for a moment, since an agent whose write fails may not read the reply.
        else discarding ??= setTimeout(end, DISCARD_MS);
      });
      stream.on('error', (error) => reject(unreadable(`cannot be read: ${reasonOf(error)}`)));
      stream.on('end', end);
    });
  }
}

export function ambiguous(): HookError {
  return unreadable('names a JSON member twice, so its meaning is in doubt');
}

function unreadable(problem: string): HookError {
  return new HookError('unreadable_event', `the event on stdin ${problem}`);
}

/** Only the outermost object counts: a tool's arguments may have such a member too. */
function eventNameIn(start: string): string | undefined {
  let depth = 0;
  for (const { 0: token, index } of start.matchAll(/"(?:[^"\\]|\\.)*(?:"|\\?$)|[{}]/gs)) {
    if (token === '{') depth++;
    else if (token === '}') depth--;
    else if (depth === 1 && token === `"${EVENT_NAME}"`)
      return /^\s*:\s*"(\w+)"/.exec(start.slice(index + token.length))?.[1];
  }
  return undefined;
}
