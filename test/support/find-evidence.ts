import { basename, dirname, join } from 'node:path';
import { expect } from 'vitest';
import { hashFile, MANIFEST_FILE } from '#bundle';
import { DiskFolder } from '#bundle/node';
import { BesideFinder, EvidenceSearch, findDropped, verifyBundle } from '#verify';
import { writeFiles } from './log-files.js';
import { temporaryFolder } from './temporary-folder.js';

/** Files by path, under a prefix. */
export const under = (prefix, { files }) => [...files].map(([name, bytes]) => [prefix + name, bytes]);

/** The bundle, with a manifest that reaches one file by way of the folder around it. */
export function viaParent({ root, files }, name) {
  const text = Buffer.from(files.get(MANIFEST_FILE)).toString();
  const manifest = Buffer.from(text.replace('"meta_json":"', `$&../${name}/`));
  return { root, manifestHash: hashFile(manifest), files: new Map(files).set(MANIFEST_FILE, manifest) };
}

/**
 * Finds the bundles in `files` (pairs of path and content) on disk, starting from `start`, and as a drop on the page.
 * It checks that both agree, and gives each bundle's path, receipt and verdict.
 */
export async function findBothWays(files, start, options) {
  const top = temporaryFolder();
  writeFiles(top, new Map(files));
  const path = join(top, start);
  const search = new EvidenceSearch({ onZip() {} });
  const folders = await (/\.zip$/i.test(start)
    ? search.inZip({ parent: new DiskFolder(dirname(path)), name: basename(path) })
    : search.inFolder(new DiskFolder(path)));
  const onDisk = await new BesideFinder().find(folders, search.receipts);
  const dropped = await findDropped(new Map(files.map(([name, bytes]) => [name, new Blob([bytes])])));

  const outline = async ({ bundles }) => {
    const outlines = [];
    for (const { path, open, receipt, markProofs, erasures } of bundles) {
      const beside = options.trust && { receipt, markProofs, erasures, offline: true };
      const { standing, code, message, unlisted, values } = await verifyBundle(open(), {
        ...options,
        ...beside,
      });
      outlines.push({
        path,
        receipt: receipt?.name,
        marks: markProofs?.name,
        standing,
        code,
        message,
        unlisted,
        values,
      });
    }
    return JSON.parse(JSON.stringify(outlines).replaceAll(`${top}/`, ''));
  };
  const [first, second] = [await outline(onDisk), await outline(dropped)];
  // A path is put in quotes by its length and letters, so the messages may differ in that.
  const unquoted = (all) => all.map((each) => ({ ...each, message: each.message?.replaceAll('"', '') }));
  expect(unquoted(second)).toEqual(unquoted(first));
  return first;
}
