import type { Submission } from './submission.js';

export const QUEUE_CAPACITY = 65_536;

/** The requests that wait for a commit. Bounded, and no recorder can take the room that another would need. */
export class SubmissionQueue<Request extends { readonly submissions: readonly Submission[] }> {
  private requests: Request[] = [];
  private readonly heldBy = new Map<number, number>();
  private held = 0;

  constructor(private readonly capacity: number = QUEUE_CAPACITY) {}

  get isEmpty(): boolean {
    return this.requests.length === 0;
  }

  /** In submissions. */
  get depth(): number {
    return this.held;
  }

  /** All of a request, or none. A recorder may hold only as much as it leaves free. */
  offer(request: Request): boolean {
    this.count(request, 1);
    const free = this.capacity - this.held;
    const fits = request.submissions.every(({ recorder }) => this.heldBy.get(recorder.id)! <= free);
    if (fits) this.requests.push(request);
    else this.count(request, -1);
    return fits;
  }

  /** The oldest requests, whole, so that each is answered under one checkpoint. */
  take(maxSubmissions: number): Request[] {
    let requests = 0;
    for (let taken = 0; requests < this.requests.length; requests++) {
      taken += this.requests[requests]!.submissions.length;
      if (taken > maxSubmissions && requests > 0) break;
    }
    const batch = this.requests.splice(0, requests);
    for (const request of batch) this.count(request, -1);
    return batch;
  }

  private count({ submissions }: Request, change: 1 | -1): void {
    this.held += change * submissions.length;
    for (const { recorder } of submissions)
      this.heldBy.set(recorder.id, (this.heldBy.get(recorder.id) ?? 0) + change);
  }
}
