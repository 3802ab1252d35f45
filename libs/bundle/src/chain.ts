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

const USUAL_EVENT_BYTES = 2 ** 18;

/** What is hashed: the header, and then the event. */
interface Input {
  readonly bytes: Uint8Array;
  readonly fields: DataView;
  readonly content: Uint8Array;
}

const encoder = new TextEncoder();
/** A new one for each event would add 14% to checking a bundle. All chains share it, since thousands may be open. */
let usualInput: Input | undefined;

/** The hash chain whose last state is a run's root. It keeps every state, at 32 bytes each, for marks. */
export class WitnessChain {
  #events = 0;
  /** How many states after the first are not kept. */
  #skipped = 0;
  #states = new Uint8Array(64 * STATE_SIZE);

  /** `witnessed` is the canonical JSON of the run's witnessed metadata. */
  constructor(witnessed: string) {
    this.#states.set(blake3(utf8(INIT + witnessed)));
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
    let input = (usualInput ??= newInput(USUAL_EVENT_BYTES));
    let { read, written } = encoder.encodeInto(event, input.content);
    if (read < event.length) {
      input = newInput(written + 3 * (event.length - read));
      ({ written } = encoder.encodeInto(event, input.content));
    }
    input.bytes.set(this.#state(this.#events), STATE_AT);
    // The length is a big-endian u64, whose upper half stays zero: no string is that long.
    input.fields.setUint32(LENGTH_AT + 4, written);
    const offset = (++this.#events - this.#skipped) * STATE_SIZE;
    if (offset === this.#states.length) {
      const grown = new Uint8Array(2 * offset);
      grown.set(this.#states);
      this.#states = grown;
    }
    this.#states.set(blake3(input.bytes.subarray(0, HEADER.length + written)), offset);
  }

  #state(events: number): Uint8Array {
    const offset = events && (events - this.#skipped) * STATE_SIZE;
    return this.#states.subarray(offset, offset + STATE_SIZE);
  }
}

function newInput(size: number): Input {
  const bytes = new Uint8Array(HEADER.length + size);
  bytes.set(HEADER);
  return { bytes, fields: new DataView(bytes.buffer), content: bytes.subarray(HEADER.length) };
}
