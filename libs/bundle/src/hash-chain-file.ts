import { concatBytes, utf8 } from '#tlog';
import { canonicalJson } from './json/canonical.js';
import { hashFile } from './manifest.js';
import { isCall, type Op, type Step } from './records.js';

/** The lines of hash_chain.txt, a diagnostic chain apart from the root. Give it every step, then every op by index. */
export class HashChainFile {
  #previous = 'genesis';
  #steps = 0;
  #ops = 0;

  step({ role, thought, action, tool_requests, is_final }: Step): string {
    const i = this.#steps++;
    const text = role + thought + action + canonicalJson(tool_requests) + (is_final ? '\x01' : '\0');
    return `agent[${i}] ${this.#link([i, 0], text)}`;
  }

  op(op: Op): string {
    const i = this.#ops++;
    const words = [i, 0, op.step, op.tool_call_idx];
    const request = op.tool_name + canonicalJson(op.request);
    return isCall(op)
      ? `tool[${i}]  ${this.#link(words, request + canonicalJson(op.outcome) + canonicalJson(op.fault ?? null))}`
      : `phantom[${i}] ${this.#link(words, request + canonicalJson(op.disposition) + canonicalJson(op.rule_id ?? null) + op.reason)}`;
  }

  /** `words` are little-endian u32; a position is a u64, so two of them. */
  #link(words: number[], text: string): string {
    const numbers = new DataView(new ArrayBuffer(4 * words.length));
    words.forEach((word, i) => numbers.setUint32(4 * i, word, true));
    this.#previous = hashFile(concatBytes(utf8(this.#previous), new Uint8Array(numbers.buffer), utf8(text)));
    return this.#previous;
  }
}
