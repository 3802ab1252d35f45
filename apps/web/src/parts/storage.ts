/** A browser may forbid storage, have no room left, or give back something damaged. */
export function ifStorageWorks<Value>(use: () => Value): Value | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}
