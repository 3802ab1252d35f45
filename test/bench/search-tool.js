// The call that the recorder's benchmarks make. Its arguments and output together are 1 kB of JSON.
const sentence = 'The parcel left the depot on Tuesday and is due by noon. ';

export const argumentsOf = (i) => ({
  query: sentence.repeat(4),
  page: i,
  filter: { status: 'open', limit: 20 },
});

export const search = async ({ page }) => ({
  total: page,
  hits: [0, 1, 2].map((rank) => ({
    id: `order-${page}-${rank}`,
    rank,
    paid: true,
    text: sentence.repeat(3),
  })),
});

export const peakMegabytes = () => (process.resourceUsage().maxRSS * 1024) / 1e6;
