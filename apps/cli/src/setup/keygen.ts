import { checkRecorderName } from '#client';
import { shellWord } from '#service/shell-word';
import { generateSignerKey, parseSignerKey, toBase64 } from '#tlog';
import { createSecretFile } from '../files/write-file.js';
import { finish, type OutputOptions } from '../output/print.js';

export interface KeygenOptions extends OutputOptions {
  readonly out?: string;
}

export function keygen(recorder: string, options: KeygenOptions): void {
  checkRecorderName(recorder);
  const keyFile = options.out ?? `${recorder}.key`;
  const key = generateSignerKey(recorder);
  createSecretFile(keyFile, `${key}\n`, 'the key file');
  const publicKey = toBase64(parseSignerKey(key).publicKey);
  const lines = [
    `Wrote the private key of recorder ${recorder} to ${keyFile}. Its public key is`,
    `  ${publicKey}`,
    '',
    "The log's operator registers it, and then you can anchor with it:",
    `  holdfast recorder add ${recorder} --public-key ${publicKey}`,
    `  holdfast anchor <bundle> --key ${shellWord(keyFile)}`,
  ];
  finish({ json: { recorder, publicKey, keyFile }, lines }, options);
}
