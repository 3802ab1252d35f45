// Loaded before the program: notes each of its settings that it looks for in the environment.
const { appendFileSync } = require('node:fs');

const list = process.env.SETTINGS_READ;

process.env = new Proxy(process.env, {
  get(variables, name) {
    if (/^(HOLDFAST|DATABASE)_/.test(String(name))) appendFileSync(list, `${String(name)}\n`);
    return variables[name];
  },
  set: (variables, name, value) => Reflect.set(variables, name, value),
});
