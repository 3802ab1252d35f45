// `#zip`: what is used of zip.js, in its build with no WebAssembly. It takes 50 ms to load, so import it only once
// there is a zip. It holds no code of ours, since the packed program loads it from outside its pack.
export {
  ERR_ENCRYPTED,
  ERR_ENCRYPTED_CENTRAL_DIRECTORY,
  ERR_SPLIT_ZIP_FILE,
  ERR_UNSUPPORTED_COMPRESSION,
  ERR_UNSUPPORTED_ENCRYPTION,
  Reader,
  WARNING_MALFORMED_EXTRA_FIELD,
  WARNING_MISMATCHED_LOCAL_FILE_HEADER_BIT_FLAG,
  ZipReader,
} from '@zip.js/zip.js/lib/zip-core-native.js';
