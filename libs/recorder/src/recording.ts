import type { Marker } from './anchoring/marker.js';
import { OpenCalls } from './calls/open-calls.js';
import type { Capturer } from './capture.js';
import { RecorderError } from './errors.js';
import type { Journal } from './journal/journal.js';
import type { StepWriter } from './journal/step-writer.js';
import type { Approver, RunOptions } from './options.js';
import type { PolicyGate } from './policy/gate.js';
import { Replay } from './replay/replay.js';
import type { ReplaySource } from './replay/source.js';

export interface RecordingParts {
  readonly journal: Journal;
  readonly writer: StepWriter;
  readonly capturer: Capturer;
  readonly gate: PolicyGate;
  readonly marks: NonNullable<RunOptions['marks']>;
  readonly approve?: Approver;
  readonly marker?: Marker;
  readonly source?: ReplaySource;
}

/** What a run's calls share, from its start until it is sealed or suspended. */
export class Recording {
  readonly writer: StepWriter;
  readonly replay?: Replay;
  readonly waitsForMarks: boolean;
  readonly openCalls: OpenCalls;
  private closed?: 'sealed' | 'suspended';

  constructor(readonly parts: RecordingParts) {
    const { journal, writer, marker, marks, source } = parts;
    this.writer = writer;
    if (journal.hiding) journal.hiding.earlier = source?.openingAt;
    this.replay = source && new Replay(source, writer, journal.eventIndex, () => marker?.advance());
    this.waitsForMarks = marker !== undefined && marks !== 'background';
    this.openCalls = new OpenCalls();
  }

  /** What ends the role of a step that is made now. Throws if the run takes no more. */
  roleSuffix(): string {
    const parent = this.openCalls.parent();
    if (parent !== undefined) return ` within call ${parent}`;
    if (this.closed === undefined) return '';
    const next = this.closed === 'sealed' ? 'start another run' : 'use the run that resumeRun gives';
    throw new RecorderError(
      'run_sealed',
      `the run is ${this.closed}, so this call was neither made nor recorded; ${next}`,
    );
  }

  /** Takes no further step from the agent, and sees that each call has its op. */
  async close(how: 'sealed' | 'suspended', graceMs: number): Promise<void> {
    this.closed = how;
    this.replay?.close();
    await this.openCalls.close(graceMs);
  }
}
