// `holdfast/tlog`: what is listed here is kept in every later release. index.ts is for the package's own use.
export { formatCheckpoint, parseCheckpoint, type Checkpoint } from './checkpoint.js';
export { parseEntryBundle } from './entry-bundle.js';
export { TlogError, type TlogErrorCode } from './errors.js';
export { leafHash, type TreeHead } from './hash.js';
export { formatVerifierKey, parseVerifierKey, type VerifierKey } from './keys.js';
export { formatNote, parseNote, type Note, type NoteSignature } from './note.js';
export { formatProofFile, parseProofFile, type ProofFile } from './proof-file.js';
export { verifyConsistency, verifyInclusion } from './proof.js';
export { formatTilePath, parseTilePath, type TilePath } from './tile-path.js';
export { formatTrustFile, parseTrustFile, type TrustFile } from './trust-file.js';
export { verifyCheckpoint, type VerifiedCheckpoint } from './verify-checkpoint.js';
