import { addCodes } from './codes.js';
import { addHelp } from './help.js';
import { addLibrary } from './library.js';
import { addSession } from './session.js';
import { Surface } from './surface.js';

/**
 * The surface of a build, from what it prints, serves and declares. It needs an empty folder and an empty database.
 * `inFull` adds facts that are not worth freezing, so that the frozen ones are found wherever they have moved.
 */
export async function extractSurface(build, { cwd, databaseUrl, inFull = false }) {
  const surface = new Surface();
  await addLibrary(surface, build, { inFull });
  addCodes(surface, build, { inFull });
  await Promise.all([addHelp(surface, build), addSession(surface, build, { cwd, databaseUrl })]);
  return surface;
}
