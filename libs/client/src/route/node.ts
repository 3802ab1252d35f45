import { BlockList, isIP } from 'node:net';
import { isLoopback } from '../url.js';
import type { Route } from './browser.js';

type Environment = Readonly<Record<string, string | undefined>>;

export interface ProxySettings {
  readonly variable: string;
  readonly url: string;
  readonly noProxy: string;
}

const DIRECT: Route = { fetch: (url, init) => fetch(url, init) };

/** By their settings, so that connections are kept between requests. */
const proxied = new Map<string, Promise<Route>>();

/** Node's own fetch ignores the proxy variables. Undici is loaded only where one applies, since that takes 0.2 s. */
export async function routeTo(url: URL): Promise<Route> {
  const proxy = proxyFor(url, process.env);
  if (proxy === undefined) return DIRECT;
  const key = JSON.stringify(proxy);
  if (!proxied.has(key)) proxied.set(key, through(proxy));
  return proxied.get(key)!;
}

/** As in Go: each scheme has its variable, the proxy's own scheme is optional, and this machine is never proxied. */
export function proxyFor(url: URL, env: Environment): ProxySettings | undefined {
  const variable = setVariable(`${url.protocol.slice(0, -1)}_proxy`, env);
  const noProxy = env[setVariable('no_proxy', env) ?? '']?.trim() ?? '';
  if (variable === undefined || isLoopback(url) || isInListedRange(url, noProxy)) return undefined;
  const text = env[variable]!.trim().replace(/^(?![a-z\d]+:\/\/)/i, 'http://');
  if (URL.canParse(text) && /^(https?|socks5):/i.test(text)) return { variable, url: text, noProxy };
  throw new Error(`${variable} must be a URL like http://proxy.example:3128`);
}

function setVariable(name: string, env: Environment): string | undefined {
  return [name, name.toUpperCase()].find((spelling) => env[spelling]?.trim());
}

/** Undici matches NO_PROXY's names, but not the address ranges that clusters put there. */
function isInListedRange({ hostname }: URL, noProxy: string): boolean {
  const address = hostname.replace(/^\[|\]$/g, '');
  if (isIP(address) === 0) return false;
  const [family, allBits] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const ranges = new BlockList();
  for (const [, network, bits = allBits] of noProxy.matchAll(/([^\s,/]+)(?:\/(\d+))?/g)) {
    if (isIP(network!) === isIP(address) && Number(bits) <= allBits)
      ranges.addSubnet(network!, Number(bits), family);
  }
  return ranges.check(address, family);
}

async function through({ variable, url, noProxy }: ProxySettings): Promise<Route> {
  const undici = await import('undici');
  // Plain HTTP is not tunnelled: most proxies allow CONNECT to port 443 alone.
  const dispatcher = new undici.EnvHttpProxyAgent({
    httpProxy: url,
    httpsProxy: url,
    noProxy,
    proxyTunnel: false,
  });
  return {
    fetch: (target, init) => undici.fetch(target, { ...(init as object), dispatcher }) as Promise<Response>,
    proxyVariable: variable,
  };
}
