import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { AnchorError, parseEntry, type Entry } from '#anchor';
import { TlogError, type SignedCheckpoint, type TrustFile } from '#tlog';
import { alertOf, type Alert, type Finding, type NoticeCode, type Observation } from './alerts.js';
import { signedByLog } from './checkpoints.js';
import { damaged, MonitorError } from './errors.js';
import { FileWriter } from './file-writer.js';
import { Mirror } from './mirror.js';
import { Outbox } from './outbox.js';
import { SlotIndex } from './slot-index.js';
import { readState, STATE_PATH, UNSCANNED, type State } from './state.js';

const KEPT_FINDINGS_PER_CODE = 20;

/** All that a monitor keeps: the mirror, and its own files under `monitor/`. The caller holds the folder's lock. */
export class StateFolder {
  readonly state: State;
  readonly mirror: Mirror;
  readonly slots: SlotIndex;
  readonly printOutbox: Outbox;
  readonly webhookOutbox?: Outbox;
  /** The largest checkpoint accepted. */
  head?: SignedCheckpoint;
  private readonly files: FileWriter;
  private saved = '';

  constructor(
    readonly path: string,
    private readonly trust: TrustFile,
    { now, hasWebhook }: { readonly now: number; readonly hasWebhook: boolean },
  ) {
    const checkpointPath = join(path, 'checkpoint');
    const published = existsSync(checkpointPath) ? this.own(readFileSync(checkpointPath, 'utf8')) : undefined;
    const state = (this.state = readState(path, now));
    this.head = state.head === undefined ? published : this.own(state.head);
    const slotsPath = join(path, 'monitor/slots');
    if (!SlotIndex.holds(slotsPath, state.slotBytes)) Object.assign(state, UNSCANNED);

    mkdirSync(join(path, 'monitor'), { recursive: true });
    this.files = new FileWriter(path, join(path, 'monitor/writing'));
    this.mirror = new Mirror(path, this.files, published, state.scanned);
    this.slots = new SlotIndex(slotsPath, state.slotBytes, (index) => this.entryAt(index));
    this.printOutbox = new Outbox(path, 'monitor/unprinted', this.files);
    if (hasWebhook) this.webhookOutbox = new Outbox(path, 'monitor/unposted', this.files);
  }

  /** The log's, as soon as it has shown a checkpoint. */
  get origin(): string {
    return this.head?.origin ?? this.trust.logs[0]!.key.name;
  }

  notify(notice: Observation<NoticeCode>): void {
    this.send(alertOf(this.origin, 'notice', notice));
  }

  /** A finding that is on record is not raised again. */
  accuse(finding: Finding, origin: string = this.origin): void {
    const alert = alertOf(origin, 'finding', finding);
    const alike = this.state.findings.filter(({ code }) => code === alert.code);
    if (alike.some(({ id }) => id === alert.id)) return;
    if (alike.length < KEPT_FINDINGS_PER_CODE) this.state.findings.push(alert);
    this.send(alert);
  }

  /** Returns the files' paths below the folder. */
  keepEvidence(name: string, files: Record<string, Uint8Array | string>): string[] {
    return Object.entries(files).map(([file, content]) => {
      const path = `monitor/evidence/${name}/${file}`;
      this.files.write(path, content);
      return path;
    });
  }

  /** A crash before this ends leaves the earlier state, and so the work since then is done again, alerts and all. */
  async save(): Promise<void> {
    this.printOutbox.flush();
    this.webhookOutbox?.flush();
    this.state.slotBytes = this.slots.save();
    this.state.head = this.head?.note;
    const text = `${JSON.stringify(this.state, undefined, 2)}\n`;
    if (text !== this.saved) await this.files.replace(STATE_PATH, text);
    this.saved = text;
  }

  private send(alert: Alert): void {
    this.printOutbox.add(alert);
    this.webhookOutbox?.add(alert);
    // Saving the state is what makes the alert durable, even if the state itself has not changed.
    this.saved = '';
  }

  private entryAt(index: number): Entry {
    try {
      return parseEntry(this.mirror.leaf(index));
    } catch (error) {
      throw error instanceof AnchorError
        ? damaged(this.path, `its copy of entry ${index} has changed`)
        : error;
    }
  }

  private own(note: string): SignedCheckpoint {
    try {
      return signedByLog(note, this.trust);
    } catch (error) {
      if (!(error instanceof TlogError)) throw error;
      throw new MonitorError(
        'wrong_log',
        `${this.path} does not mirror a log of this trust file (${error.message}); give each log a state folder of its own`,
      );
    }
  }
}
