// The policy's evaluator decodes a dozen Protobuf descriptors as it loads, after it has built the large one that
// describes them all. This plugin for esbuild decodes them at build time, which saves a hook about 20 ms of CPU in 120.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename } from 'node:path';
import { fromBinary } from '@bufbuild/protobuf';
import { FileDescriptorProtoSchema } from '@bufbuild/protobuf/wkt';

const ENCODED = /(?<=\bfileDesc\()"([\w+/=]+)"/g;
const DECODING = 'fromBinary(FileDescriptorProtoSchema, base64Decode(b64))';

export const decodeDescriptors = {
  name: 'decode-descriptors',
  setup(build) {
    // The planner only compares type names, and the descriptors of a whole syntax tree take 2 ms to build.
    build.onResolve({ filter: /^@bufbuild\/cel-spec\// }, ({ path, importer }) =>
      basename(importer) === 'plan.js' ? { path, namespace: 'type-names', pluginData: importer } : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'type-names' }, ({ path, pluginData: importer }) => ({
      contents: Object.entries(createRequire(importer)(path))
        .filter(([, value]) => value.kind === 'message')
        .map(([name, { typeName }]) => `export const ${name} = ${JSON.stringify({ typeName })};`)
        .join('\n'),
    }));
    build.onLoad({ filter: /@bufbuild.*_pb\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace(ENCODED, (_, base64) => `() => ${decodedSource(base64)}`),
    }));
    build.onLoad({ filter: /@bufbuild.*codegenv2.file\.js$/ }, ({ path }) => {
      const source = readFileSync(path, 'utf8');
      if (!source.includes(DECODING))
        throw new Error(`${path} has changed; adapt apps/cli/build-descriptors.js`);
      return {
        contents: source.replace(DECODING, 'b64()').replace(/^import \{ FileDescriptorProtoSchema \}.*/m, ''),
      };
    });
  },
};

/** An expression for the decoded message. A field that is not set has its default in the message's prototype. */
function decodedSource(base64) {
  const prototypes = [];
  const sourceOf = (value) => {
    if (Array.isArray(value)) return `[${value.map(sourceOf).join()}]`;
    if (value instanceof Uint8Array) return `new Uint8Array([${value.join()}])`;
    if (typeof value !== 'object') return typeof value === 'bigint' ? `${value}n` : JSON.stringify(value);
    const members = Object.entries(value).map(([name, member]) => `${name}:${sourceOf(member)}`);
    const prototype = Object.getPrototypeOf(value);
    if (prototype === Object.prototype) return `{${members.join()}}`;
    if (!prototypes.includes(prototype)) prototypes.push(prototype);
    return `{__proto__:prototypes[${prototypes.indexOf(prototype)}],${members.join()}}`;
  };
  const message = sourceOf(fromBinary(FileDescriptorProtoSchema, Buffer.from(base64, 'base64')));
  return `((prototypes) => (${message}))(${sourceOf(prototypes)})`;
}
