/** A log's samples, by name and labels as they are served: `holdfast_refusals_total{code="conflict"}`. */
export async function scrape(url) {
  const text = await (await fetch(`${url}/metrics`)).text();
  return Object.fromEntries(
    [...text.matchAll(/^([^#\n].*) (\S+)$/gm)].map(([, series, value]) => [series, Number(value)]),
  );
}
