/** How a request reaches its server. */
export interface Route {
  fetch(this: void, url: URL, init: RequestInit): Promise<Response>;
  /** The environment variable that names the proxy. Its value may hold a password, so messages give only this. */
  readonly proxyVariable?: string;
}

export interface RouteOptions {
  /** Lifts the limit of five minutes that Node's fetch puts on a server's silence. */
  readonly isUntimed?: boolean;
}

/** A browser applies its own proxy settings. */
export async function routeTo(_url: URL, _options?: RouteOptions): Promise<Route> {
  return { fetch: (url, init) => fetch(url, init) };
}
