import { startHoldfast } from '../systems/holdfast.js';

export async function recent(bench) {
  const [kept, none] = await bench.compare('1,024 clients', { clients: 1024 }, [
    { start: () => startHoldfast(bench, { name: 'Holdfast, recent entries' }) },
    {
      start: () =>
        startHoldfast(bench, { name: 'Holdfast, no recent entries', flags: ['--recent-entries', '0'] }),
    },
  ]);
  bench.report.compared('1,024 clients: rate with recent entries against none', kept, none, 'rate');
}
