import { Problem } from '../http/problem.js';

/** Enough to keep Node's thread pool busy, and few enough that its file and DNS work is not held up. */
const MAX_RUNNING = 64;
const MAX_WAITING = 65_536;
export const MAX_FALSE_SIGNATURES = 32;

export type Verdict = 'true' | 'false' | 'unchecked';

interface Check {
  verify(): Promise<boolean>;
  resolve(verdict: Verdict): void;
  reject(error: unknown): void;
}

/** The signatures of one request. */
export class SignatureGroup {
  readonly waiting: Check[] = [];
  falseSignatures = 0;
}

/**
 * Public keys are public, so anyone can make the log check signatures. Requests take turns, a signature each,
 * and the cost of false ones falls on their own request, never on the recorder whose name they use.
 */
export class SignatureQueue {
  /** In the order of their turns. */
  private readonly groups = new Set<SignatureGroup>();
  private running = 0;
  private waiting = 0;

  constructor(
    private readonly maxRunning: number = MAX_RUNNING,
    private readonly maxWaiting: number = MAX_WAITING,
  ) {}

  check(group: SignatureGroup, verify: () => Promise<boolean>): Promise<Verdict> {
    return new Promise((resolve, reject) => {
      // Batches may fill only half of the queue.
      if (this.waiting >= (group.waiting.length === 0 ? this.maxWaiting : this.maxWaiting / 2))
        throw new Problem(
          'queue_full',
          'too many signatures are waiting to be checked; send the request again',
        );
      group.waiting.push({ verify, resolve, reject });
      this.waiting++;
      this.groups.add(group);
      this.startChecks();
    });
  }

  private startChecks(): void {
    for (const group of this.groups) {
      if (this.running >= this.maxRunning) return;
      this.groups.delete(group);
      const check = group.waiting.shift()!;
      this.waiting--;
      if (group.waiting.length > 0) this.groups.add(group);
      if (group.falseSignatures >= MAX_FALSE_SIGNATURES) check.resolve('unchecked');
      else void this.run(group, check);
    }
  }

  private async run(group: SignatureGroup, check: Check): Promise<void> {
    this.running++;
    try {
      const holds = await check.verify();
      if (!holds) group.falseSignatures++;
      check.resolve(holds ? 'true' : 'false');
    } catch (error) {
      check.reject(error);
    }
    this.running--;
    this.startChecks();
  }
}
