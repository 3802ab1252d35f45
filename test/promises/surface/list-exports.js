// Prints what a program gets when it imports each of the given entry points of a build.
import { Build } from '../build.js';

const [folder, ...names] = process.argv.slice(2);
const values = {};
for (const name of names) values[name] = Object.keys(await import(new Build(folder).moduleUrl(name)));
console.log(JSON.stringify(values));
