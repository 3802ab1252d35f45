// npm's `prepare` step. `npx holdfast` in a clone runs it too, and must not rebuild under a running server.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (process.env.npm_command !== 'exec' || !existsSync('dist/bin/holdfast.cjs')) {
  execSync('npm run build', { stdio: 'inherit' });
}
