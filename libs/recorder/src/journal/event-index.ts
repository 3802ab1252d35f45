import {
  canonicalJson,
  decodeUtf8,
  opEvent,
  parseStrictJson,
  stepEvent,
  WitnessChain,
  type Op,
  type Step,
  type Witnessed,
} from '#bundle';
import type { JournalFile } from './journal-file.js';

/** The end of the longest prefix of a run in which each step has all its ops. */
export interface WholePoint {
  readonly events: number;
  readonly root: string;
}

const UNANSWERED = -1;

/**
 * Puts the journal's lines, which are in the order in which things happened, into the order of the chain.
 * It keeps only their offsets, so a slow call costs no memory for all that finishes behind it.
 */
export class EventIndex {
  readonly chain: WitnessChain;
  /** By event. */
  private readonly offsets: number[] = [];
  private readonly isStep: boolean[] = [];
  /** The event of each op that is still awaited, by its index. */
  private readonly awaited = new Map<number, number>();
  #calls = 0;
  #wholeEvents = 0;

  constructor(
    readonly file: JournalFile,
    witnessed: Witnessed,
  ) {
    this.chain = new WitnessChain(canonicalJson(witnessed));
  }

  /** How many calls have been requested: the next one's index. */
  get calls(): number {
    return this.#calls;
  }

  get wholeEvents(): number {
    return this.#wholeEvents;
  }

  get whole(): WholePoint {
    return { events: this.#wholeEvents, root: this.chain.stateAt(this.#wholeEvents)! };
  }

  /** `line` is the record's canonical JSON. */
  write(record: Step | Op, line: string): void {
    this.add(record, this.file.append(line));
  }

  /** For an op that must end its call even while the disk is full. */
  writeOrQueue(op: Op): void {
    this.add(op, this.file.appendOrQueue(canonicalJson(op)));
  }

  /** Takes in a record that is in the journal at `offset`. */
  add(record: Step | Op, offset: number): void {
    const { chain, offsets, isStep } = this;
    let event: number | undefined = offsets.length;
    if ('tool_requests' in record) {
      offsets.push(offset);
      isStep.push(true);
      for (let i = 0; i < record.tool_requests.length; i++) {
        this.awaited.set(this.#calls++, offsets.push(UNANSWERED) - 1);
        isStep.push(false);
      }
    } else {
      event = this.awaited.get(record.tool_call_idx);
      if (event === undefined) throw new Error(`no step awaits call ${record.tool_call_idx}`);
      this.awaited.delete(record.tool_call_idx);
      offsets[event] = offset;
    }
    while ((offsets[chain.events] ?? UNANSWERED) !== UNANSWERED) {
      const next = chain.events === event ? record : this.record(chain.events);
      chain.append('tool_requests' in next ? stepEvent(next) : opEvent(next));
      if (isStep[chain.events] !== false) this.#wholeEvents = chain.events;
    }
  }

  /** The stored form of each whole step, or of each op of those steps. */
  *lines(kind: 'steps' | 'ops'): Generator<string> {
    for (let event = 0; event < this.#wholeEvents; event++) {
      if (this.isStep[event] === (kind === 'steps')) yield this.line(event);
    }
  }

  /** The calls that were requested after the last whole step. */
  *unfinished(): Generator<{ step: number; tool: string; answered: boolean }> {
    for (let event = this.#wholeEvents; event < this.offsets.length; event++) {
      const { step, tool_requests } = this.record(event) as Step;
      for (const { tool_name } of tool_requests) {
        yield { step, tool: tool_name, answered: this.offsets[++event] !== UNANSWERED };
      }
    }
  }

  private line(event: number): string {
    return decodeUtf8(this.file.read(this.offsets[event]!)!);
  }

  private record(event: number): Step | Op {
    return parseLine(this.line(event));
  }
}

export function parseLine<Shape>(line: string): Shape {
  return parseStrictJson(line) as Shape;
}
