// Keeps LangGraph's checkpoints between processes, in place of a database.
import { readFileSync, writeFileSync } from 'node:fs';
import { deserialize, serialize } from 'node:v8';
import { MemorySaver } from '@langchain/langgraph';

export function fileSaver(path, { load }) {
  const saver = new MemorySaver();
  if (load) Object.assign(saver, deserialize(readFileSync(path)));
  process.on('exit', () => writeFileSync(path, serialize({ storage: saver.storage, writes: saver.writes })));
  return saver;
}
