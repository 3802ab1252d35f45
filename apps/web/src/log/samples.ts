const MAX_STRIDES = 32;

/**
 * The entries whose times draw the log's growth: the last, and at most 32 more. They lie a power of two apart, so
 * that a log that grows keeps its samples, and a refresh asks for only one or two.
 */
export function sampleIndexes(size: number): number[] {
  let stride = 1;
  while (size / stride > MAX_STRIDES) stride *= 2;
  const indexes = Array.from({ length: Math.ceil(size / stride) }, (_, i) => i * stride);
  return size === 0 || indexes.at(-1) === size - 1 ? indexes : [...indexes, size - 1];
}
