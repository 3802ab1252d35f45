import type { JsonObject } from '#bundle';
import { fingerprint } from './fingerprint.js';
import { metaOf } from './generations.js';
import { memberOf, type Answer, type Message } from './messages.js';
import type { Request } from './open-requests.js';

const MAX_TEXT = 1000;
const MAX_EARLIER_LISTS = 100;
/** Of listings that await their next page, and of the tools in one. */
const MAX_LISTINGS = 16;
const MAX_TOOLS = 100_000;

/** What the server says of itself, gathered from its answers to the client. The proxy asks it nothing. */
export class ServerIdentity {
  #facts: JsonObject;
  /** The fingerprints of the tools on the pages so far, by the cursor of the next. */
  readonly #listings = new Map<unknown, string[]>();
  readonly #earlier = new Set<string>();
  #report?: (facts: JsonObject) => void;

  constructor(url?: string) {
    this.#facts = url === undefined ? {} : { url };
  }

  /** From now on, and with what is known already. */
  reportTo(report: (facts: JsonObject) => void): void {
    this.#report = report;
    if (Object.keys(this.#facts).length > 0) report(this.#facts);
  }

  answer({ method, params }: Request, answer: Answer): void {
    const result = memberOf(answer, 'result');
    const info = method === 'initialize' ? memberOf(result, 'serverInfo') : metaOf(result, 'serverInfo');
    for (const member of ['name', 'version']) {
      const text = memberOf(info, member);
      // Left out rather than cut, which could leave half a secret.
      if (typeof text === 'string' && text.length <= MAX_TEXT) this.#learn({ [member]: text });
    }
    if (method === 'tools/list') this.#page(params.cursor, result);
  }

  notification({ method }: Message): void {
    if (method !== 'notifications/tools/list_changed') return;
    // Pages from before and after make no list that ever was.
    this.#listings.clear();
    if ('tools_sha256' in this.#facts) this.#learn({ tools_changed_since: true });
  }

  #page(cursor: unknown, result: unknown): void {
    const page = memberOf(result, 'tools');
    const tools = this.#listings.get(cursor) ?? (cursor ? undefined : []);
    if (!Array.isArray(page) || tools === undefined || tools.length + page.length > MAX_TOOLS) return;
    this.#listings.delete(cursor);
    for (const tool of page) tools.push(fingerprint(tool));
    const next = memberOf(result, 'nextCursor');
    if (typeof next !== 'string') return this.#list(tools);
    this.#listings.set(next, tools);
    if (this.#listings.size > MAX_LISTINGS) this.#listings.delete(this.#listings.keys().next().value);
  }

  /** Sorted, so that neither the order nor the paging counts. */
  #list(tools: string[]): void {
    const hash = fingerprint(tools.sort());
    const { tools_sha256: before = hash } = this.#facts;
    if (before !== hash && this.#earlier.size < MAX_EARLIER_LISTS) this.#earlier.add(before as string);
    this.#learn({
      tools: tools.length,
      tools_sha256: hash,
      tools_changed_since: false,
      ...(before !== hash && { earlier_tools_sha256: [...this.#earlier] }),
    });
  }

  #learn(facts: JsonObject): void {
    if (Object.entries(facts).every(([name, value]) => this.#facts[name] === value)) return;
    this.#facts = { ...this.#facts, ...facts };
    this.#report?.(this.#facts);
  }
}
