/** What programs can depend on, as facts such as `flags of holdfast verify: --offline`. */
export class Surface {
  #subjects = new Map();

  /** Reads what `toString` wrote. */
  static parse(...texts) {
    const surface = new Surface();
    for (const line of texts.join('\n').split('\n').filter(Boolean)) {
      const colon = line.indexOf(': ');
      surface.add(line.slice(0, colon), ...line.slice(colon + 2).split(' | '));
    }
    return surface;
  }

  add(subject, ...values) {
    for (const value of values) {
      if (!this.#subjects.has(subject)) this.#subjects.set(subject, new Set());
      this.#subjects.get(subject).add(String(value));
    }
  }

  /** The facts that `other` lacks. */
  without(other) {
    const rest = new Surface();
    for (const [subject, values] of this.#subjects)
      rest.add(subject, ...[...values].filter((value) => !other.#subjects.get(subject)?.has(value)));
    return rest;
  }

  /** A line for each subject. */
  toString() {
    const lines = [...this.#subjects].map(
      ([subject, all]) => `${subject}: ${Array.from(all, String).sort().join(' | ')}\n`,
    );
    return lines.sort().join('');
  }
}

/** The path of each member of a JSON value, such as `runs[].status`. */
export function fieldsOf(value, path = '') {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsOf(item, `${path}[]`));
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([name, member]) => {
    const field = path ? `${path}.${name}` : name;
    return [field, ...fieldsOf(member, field)];
  });
}
