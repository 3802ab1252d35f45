// How to run each real agent with no terminal, on a mock model, and with nothing of its own that calls out.
import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'smol-toml';
import { cleanEnvironment } from '../../support/log-process.js';

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

const SHOP = { command: process.execPath, args: [join(import.meta.dirname, 'shop-server.js')] };

const CODEX_SERVICES = [
  'api_key_model_discovery',
  'apps',
  'daemon_auto_start',
  'daemon_updates',
  'in_app_updates',
  'model_catalog_lookup',
  'plugins',
  'remote_plugin',
  'tool_suggest',
];

export const CODEX = {
  name: 'codex',
  package: '@openai/codex',
  program: 'bin/codex.js',
  shellTool: 'bash',
  mcpTool: (tool) => `mcp__shop__${tool}`,
  shell: (cmd) => ({ name: 'exec_command', args: { cmd, login: false } }),
  mcp: (name, args) => ({ namespace: 'mcp__shop', name, args }),
  toolReplies: ({ input }) =>
    input.filter(({ type }) => type === 'function_call_output').map(({ output }) => JSON.stringify(output)),
  setUp(home, hooks, modelUrl) {
    const config = {
      model: 'mock',
      model_provider: 'mock',
      model_providers: { mock: { name: 'mock', base_url: `${modelUrl}/v1`, request_max_retries: 0 } },
      // Its sandbox needs namespaces, which a CI container may lack. The only commands are those of the script.
      sandbox_mode: 'danger-full-access',
      web_search: 'disabled',
      check_for_update_on_startup: false,
      analytics: { enabled: false },
      feedback: { enabled: false },
      otel: { exporter: 'none', trace_exporter: 'none', metrics_exporter: 'none' },
      features: Object.fromEntries([...CODEX_SERVICES, 'shell_snapshot'].map((name) => [name, false])),
      mcp_servers: { shop: { ...SHOP, required: true, default_tools_approval_mode: 'approve' } },
    };
    write(join(home, '.codex/config.toml'), stringify(config));
    write(join(home, '.codex/hooks.json'), hooks);
    return {};
  },
  // A person trusts the hooks once, in /hooks. The flag is Codex's way for a script that wrote them itself.
  args: (prompt, isResumed) => [
    'exec',
    '--skip-git-repo-check',
    '--dangerously-bypass-hook-trust',
    ...(isResumed ? ['resume', '--last'] : []),
    prompt,
  ],
};

export const GEMINI = {
  name: 'gemini',
  package: '@google/gemini-cli',
  program: 'bundle/gemini.js',
  shellTool: 'run_shell_command',
  mcpTool: (tool) => `mcp_shop_${tool}`,
  shell: (command) => ({ name: 'run_shell_command', args: { command } }),
  mcp: (name, args) => ({ name: `mcp_shop_${name}`, args }),
  toolReplies: ({ contents }) =>
    contents
      .flatMap(({ parts }) => parts)
      .filter(({ functionResponse }) => functionResponse)
      .map(({ functionResponse }) => JSON.stringify(functionResponse.response)),
  setUp(home, hooks, modelUrl) {
    const settings = {
      ...JSON.parse(hooks),
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
      security: { auth: { selectedType: 'gemini-api-key' } },
      mcpServers: { shop: SHOP },
    };
    write(join(home, '.gemini/settings.json'), JSON.stringify(settings));
    return {
      GEMINI_API_KEY: 'mock',
      GOOGLE_GEMINI_BASE_URL: modelUrl,
      GEMINI_CLI_TRUST_WORKSPACE: 'true',
      GEMINI_CLI_NO_RELAUNCH: 'true',
    };
  },
  args: (prompt, isResumed) => [
    '--model=mock',
    '--approval-mode=yolo',
    ...(isResumed ? ['--resume=latest'] : []),
    `--prompt=${prompt}`,
  ],
};

/** Runs the agent on one prompt, under `hooks` as they were printed. Resolves whatever its exit status is. */
export function runAgent(agent, { home, cwd, hooks, model, prompt, isResumed = false }) {
  const own = agent.setUp(home, hooks, model.url);
  const proxy = { HTTPS_PROXY: model.url, HTTP_PROXY: model.url, NO_PROXY: '127.0.0.1' };
  const args = [
    join(import.meta.dirname, 'node_modules', agent.package, agent.program),
    ...agent.args(prompt, isResumed),
  ];
  const options = { cwd, env: cleanEnvironment({ HOME: home, ...proxy, ...own }), timeout: 200_000 };
  return new Promise((resolve) => {
    execFile(process.execPath, args, options, (error, stdout, stderr) =>
      resolve({ status: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    ).stdin.end();
  });
}
