/** Runs a bounded number of tasks at once, in the order of their arrival. */
export class Semaphore {
  private readonly waiting = new Set<() => void>();

  constructor(private free: number) {}

  async run<Result>(task: () => Promise<Result>): Promise<Result> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((start) => this.waiting.add(start));
    try {
      return await task();
    } finally {
      const [next] = this.waiting;
      if (next === undefined) this.free++;
      else {
        this.waiting.delete(next);
        next();
      }
    }
  }
}
