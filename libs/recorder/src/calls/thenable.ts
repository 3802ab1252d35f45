// A tool may return more than a promise: a query that is still being built, or a request with an `abort`.
/* oxlint-disable unicorn/no-thenable -- these objects have a `then` already */
import { types } from 'node:util';
import { className } from '../values/reflect.js';
import { settle } from './tool-answer.js';

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  const then = settle(() => (value as { then?: unknown } | undefined)?.then);
  return then.status === 'fulfilled' && typeof then.value === 'function';
}

/**
 * Gives what the caller gets in place of `thenable`. `follow` is given a promise of its result, and returns one of what
 * the caller is to have. Calling `then` can be what sends a query, so only a plain promise is followed unasked.
 */
export function followThenable(
  thenable: PromiseLike<unknown>,
  follow: (start: () => Promise<unknown>) => Promise<unknown>,
): unknown {
  if (types.isPromise(thenable) && className(Object.getPrototypeOf(thenable) as object) === 'Promise') {
    const followed = follow(() => thenable);
    for (const name of Object.keys(thenable)) Reflect.set(followed, name, Reflect.get(thenable, name));
    return followed;
  }
  const own = Object.getOwnPropertyDescriptor(thenable, 'then');
  const original = thenable.then.bind(thenable);
  let followed: Promise<unknown> | undefined;
  const start = (): Promise<unknown> =>
    (followed ??= follow(() => new Promise((resolve, reject) => void original(resolve, reject))));
  const then: PromiseLike<unknown>['then'] = (onValue, onError) => {
    // Further uses are the caller's own business, such as sending the query again.
    if (own) Object.defineProperty(thenable, 'then', own);
    else Reflect.deleteProperty(thenable, 'then');
    return start().then(onValue, onError);
  };
  const isPatched = Reflect.defineProperty(thenable, 'then', {
    value: then,
    configurable: true,
    writable: true,
  });
  // A proxy may take a member and go on giving its own.
  return isPatched && Reflect.get(thenable, 'then') === then ? thenable : start();
}
