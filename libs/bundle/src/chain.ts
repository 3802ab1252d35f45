import { blake3 } from '@noble/hashes/blake3.js';
import { toHex, utf8 } from '#tlog';

const STATE_SIZE = 32;
const INIT = 'COGITATOR/WITNESS/V1/INIT';
const STEP = 'COGITATOR/WITNESS/V1/STEP';
const LENGTH = '|LENGTH|';
const CONTENT = '|CONTENT|';
const STATE_AT = STEP.length;
const LENGTH_AT = STATE_AT + STATE_SIZE + LENGTH.length;
const HEADER = utf8(STEP + '\0'.repeat(STATE_SIZE) + LENGTH + '\0'.repeat(8) + CONTENT);

const encoder = new TextEncoder();

/** The hash chain whose last state is a run's root. It keeps every state, at 32 bytes each, for marks. */
export class WitnessChain {
  #events = 0;
  /** How many states after the first are not kept. */
  #skipped = 0;
  #states = new Uint8Array(64 * STATE_SIZE);
  /** The header and then the event. A new buffer for each event would add 14% to checking a bundle. */
  #input = HEADER;
  #content = new Uint8Array(0);
  #fields = new DataView(new ArrayBuffer(0));

  /** `witnessed` is the canonical JSON of the run's witnessed metadata. */
  constructor(witnessed: string) {
    this.#states.set(blake3(utf8(INIT + witnessed)));
    this.#reserve(4096);
  }

  get events(): number {
    return this.#events;
  }

  /** The present state in hex: a mark's root while the run goes on, and the seal's at its end. */
  get root(): string {
    return this.stateAt(this.#events)!;
  }

  /** The state after that many events; undefined past the last. */
  stateAt(events: number): string | undefined {
    if (!Number.isInteger(events) || events < 0 || events > this.#events) return undefined;
    return events > 0 && events <= this.#skipped ? undefined : toHex(this.#state(events));
  }

  /**
   * Takes a new chain to a later state, without the events or the states between.
   * @internal
   */
  skipTo(events: number, state: Uint8Array): void {
    if (events === 0) return;
    [this.#events, this.#skipped] = [events, events - 1];
    this.#states.set(state, STATE_SIZE);
  }

  /** `event` is the canonical JSON of a step's or an op's view, or of a trace event. */
  append(event: string): void {
    let { read, written } = encoder.encodeInto(event, this.#content);
    if (read < event.length) {
      this.#reserve(written + 3 * (event.length - read));
      ({ written } = encoder.encodeInto(event, this.#content));
    }
    this.#input.set(this.#state(this.#events), STATE_AT);
    // The length is a big-endian u64, whose upper half stays zero: no string is that long.
    this.#fields.setUint32(LENGTH_AT + 4, written);
    const offset = (++this.#events - this.#skipped) * STATE_SIZE;
    if (offset === this.#states.length) {
      const grown = new Uint8Array(2 * offset);
      grown.set(this.#states);
      this.#states = grown;
    }
    this.#states.set(blake3(this.#input.subarray(0, HEADER.length + written)), offset);
  }

  #state(events: number): Uint8Array {
    const offset = events && (events - this.#skipped) * STATE_SIZE;
    return this.#states.subarray(offset, offset + STATE_SIZE);
  }

  #reserve(size: number): void {
    const input = new Uint8Array(HEADER.length + Math.max(size, 2 * this.#content.length));
    input.set(HEADER);
    this.#input = input;
    this.#content = input.subarray(HEADER.length);
    this.#fields = new DataView(input.buffer);
  }
}
