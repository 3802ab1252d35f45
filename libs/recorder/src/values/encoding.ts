export { decodeValue } from './decode.js';
export { encodeText, encodeValue } from './encode.js';
