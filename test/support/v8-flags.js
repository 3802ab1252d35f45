/**
 * Optimising WebAssembly takes 2.4 s of CPU in each process that starts PGlite, and 0.13 s in each that calls `fetch`.
 * A short test never gets that back.
 */
export const V8_FLAGS = ['--no-wasm-tier-up', '--no-wasm-dynamic-tiering'];
