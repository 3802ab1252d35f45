import { BlockList, isIP } from 'node:net';
import { isLoopback } from '../url.js';
import type { Route, RouteOptions } from './browser.js';

type Environment = Readonly<Record<string, string | undefined>>;

export interface ProxySettings {
  readonly variable: string;
  readonly url: string;
  readonly noProxy: string;
}

const DIRECT: Route = { fetch: (url, init) => fetch(url, init) };

/** By their settings, so that connections are kept between requests. */
const routes = new Map<string, Promise<Route>>();

/** Node's own fetch ignores the proxy variables. Undici is loaded only where it is needed, since that takes 0.2 s. */
export async function routeTo(url: URL, { isUntimed = false }: RouteOptions = {}): Promise<Route> {
  const proxy = proxyFor(url, process.env);
  if (proxy === undefined && !isUntimed) return DIRECT;
  const key = JSON.stringify([proxy, isUntimed]);
  if (!routes.has(key)) routes.set(key, throughUndici(proxy, isUntimed));
  return routes.get(key)!;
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

async function throughUndici(proxy: ProxySettings | undefined, isUntimed: boolean): Promise<Route> {
  const undici = await import('undici');
  // Plain HTTP is not tunnelled: most proxies allow CONNECT to port 443 alone.
  const agent = proxy
    ? new undici.EnvHttpProxyAgent({
        httpProxy: proxy.url,
        httpsProxy: proxy.url,
        noProxy: proxy.noProxy,
        proxyTunnel: false,
      })
    : new undici.Agent();
  // On each request, since that reaches every kind of connection that an agent makes.
  const dispatcher = isUntimed
    ? agent.compose(
        (dispatch) => (request, handler) =>
          dispatch({ ...request, headersTimeout: 0, bodyTimeout: 0 }, handler),
      )
    : agent;
  return {
    fetch: (target, init) => undici.fetch(target, { ...(init as object), dispatcher }) as Promise<Response>,
    proxyVariable: proxy?.variable,
  };
}
