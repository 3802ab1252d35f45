import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, inject } from 'vitest';
import { launch } from './launch.ts';

export { choose, drop } from './give.ts';

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');
// Only to end a wait that is in vain: a busy machine is very slow.
const timeout = 60_000;
export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };
export const DESKTOP = { viewport: { width: 1280, height: 720 }, isMobile: false, hasTouch: false };
export const isFirefox = inject('browser') === 'firefox';
// So each test runs at both widths, for the price of two runs. A test may ask for either in both browsers.
const USUAL_SCREEN = isFirefox ? PHONE : DESKTOP;

/** From scene.setup.js. */
export const scene = Object(inject('scene'));

/**
 * One browser for the test file. Gives `open(url, contextOptions?)`, whose page has `sent`: every request of it and
 * its workers. A test fails if its page throws, opens a dialog or breaks its security policy.
 */
export function useBrowser() {
  let browser;
  let downloads;
  const faults = [];
  beforeAll(async () => {
    downloads = mkdtempSync(join(tmpdir(), 'holdfast-downloads-'));
    browser = await launch(inject('browser'), downloads);
  });
  afterAll(async () => {
    await browser?.close();
    rmSync(downloads, { recursive: true, force: true });
  });
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    if (faults.length > 0) throw new Error(faults.splice(0).join('\n'));
  });
  return async (url, options = {}) => {
    const context = await browser.newContext({ ...USUAL_SCREEN, ...options });
    context.setDefaultTimeout(timeout);
    // Firefox's own report of this does not reach the driver.
    await context.addInitScript(() =>
      addEventListener('securitypolicyviolation', (event) =>
        console.error(`Security Policy: ${event.violatedDirective}`),
      ),
    );
    const page = Object.assign(await context.newPage(), { sent: [], downloads });
    context.on('request', (request) => {
      if (!/^(?:blob|data|file):/.test(request.url())) page.sent.push(`${request.method()} ${request.url()}`);
    });
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`));
    page.on('console', (message) => /Security.Policy/.test(message.text()) && faults.push(message.text()));
    if (url !== undefined) await page.goto(url);
    return page;
  };
}

export const panel = (page, name) => page.getByRole('region', { name, exact: true });

/** Waits until the elements' text has the string, or matches the pattern. */
export async function expectText(locator, text) {
  const read = async () => (await locator.allInnerTexts()).join('\n').replace(/\s+/g, ' ').trim();
  await expect.poll(read, { timeout, interval: 30 }).toMatch(text);
}

export async function download(page, name) {
  const [saved] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('link', { name }).click(),
  ]);
  return saved;
}

/** Looks on the disk, since Playwright misses a download that a script starts in Firefox. */
export async function expectSaved({ downloads }, text) {
  const isSaved = () =>
    readdirSync(downloads).some((name) => readFileSync(join(downloads, name), 'utf8') === text);
  await expect.poll(isSaved, { timeout }).toBe(true);
}

/** Once nothing is loading: no finding of axe, and nothing wider than the screen, be it a phone's or a desktop's. */
export async function expectAccessible(page) {
  await expect.poll(() => page.locator('.busy').count(), { timeout }).toBe(0);
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(AXE);
  const { violations } = await page.evaluate('axe.run({ resultTypes: ["violations"], preload: false })');
  expect(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)).toEqual([]);
  const own = page.viewportSize();
  for (const viewport of [own.width === PHONE.viewport.width ? DESKTOP.viewport : PHONE.viewport, own]) {
    await page.setViewportSize(viewport);
    await expect
      .poll(() => page.evaluate('document.documentElement.scrollWidth'), { timeout })
      .toBeLessThanOrEqual(viewport.width);
  }
}
