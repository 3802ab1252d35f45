// Preloaded, it kills its process just before the KILL_AT-th call that writes, renames or removes a file.
const fs = require('node:fs');

let left = Number(process.env.KILL_AT);
for (const name of ['writeFileSync', 'renameSync', 'rmSync']) {
  const original = fs[name];
  fs[name] = (...args) => {
    if (--left === 0) process.kill(process.pid, 'SIGKILL');
    return original(...args);
  };
}
