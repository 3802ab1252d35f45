// Checks that the files a person would open are the files that were verified.
import type { Findings } from './findings.js';
import type { BundleFiles } from './files.js';
import { baseName, ROLES, STANDARD_NAMES, type Role } from './manifest.js';
import { showName } from './text.js';

/** The resolved path of each file that is verified. */
export type Layout = Partial<Record<Role, string>>;

export function checkNameClashes(layout: Layout, findings: Findings): void {
  const seen = new Map<string, Role>();
  for (const role of ROLES) {
    const path = layout[role];
    if (path === undefined) continue;
    const name = baseName(path);
    const earlier = seen.get(name);
    if (earlier) {
      findings.add(
        'name_clash',
        path,
        `the manifest's ${earlier} and ${role} clash: both have the base name ${showName(name)}, under which only one file is hashed`,
      );
    }
    seen.set(name, role);
  }
}

/** Reports decoys and unlisted files. `others` are verified too, though they have no role. */
export async function checkOtherFiles(
  files: BundleFiles,
  layout: Layout,
  others: readonly string[],
  findings: Findings,
): Promise<void> {
  const verified = new Set([...others, ...Object.values(layout)]);
  for (const path of (await files.list()).sort()) {
    // Letter case is ignored, as it is by the file systems on which many people will open the bundle.
    const role = ROLES.find((candidate) => STANDARD_NAMES[candidate] === path.toLowerCase());
    if (role === undefined) {
      if (verified.has(path)) continue;
      findings.add(
        'unlisted_file',
        path,
        `${showName(path)} is unlisted: neither the root nor a manifest covers it`,
      );
    } else if (layout[role] === undefined || (await files.resolve(path)) !== layout[role]) {
      const real =
        layout[role] === undefined
          ? 'is not verified'
          : `the file that is verified is ${showName(layout[role])}`;
      findings.add('decoy_file', path, `${showName(path)} is a decoy: it has a standard name, but ${real}`);
    }
  }
}
