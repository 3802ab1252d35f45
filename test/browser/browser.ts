import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect, inject } from 'vitest';

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');
const timeout = 20_000;
export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

/** From scene.setup.js. */
export const scene = Object(inject('scene'));

function findChromium() {
  const onPath = process.env.PATH.split(delimiter).flatMap((folder) =>
    ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)),
  );
  const path = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (path === undefined) throw new Error('Chromium is not on PATH; install it, or set CHROMIUM to its path');
  return path;
}

/**
 * One Chromium for the test file. Gives `open(url, contextOptions?)`, whose page has `sent`: every request of it and
 * its workers. A test fails if its page throws, opens a dialog or breaks its security policy.
 */
export function useBrowser() {
  let browser;
  const faults = [];
  beforeAll(async () => {
    browser = await chromium.launch({
      executablePath: findChromium(),
      args: ['--disable-gpu', '--disable-quic'],
    });
  });
  afterAll(() => browser?.close());
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    if (faults.length > 0) throw new Error(faults.splice(0).join('\n'));
  });
  return async (url, options = {}) => {
    const context = await browser.newContext(options);
    context.setDefaultTimeout(timeout);
    const page = Object.assign(await context.newPage(), { sent: [] });
    context.on('request', (request) => {
      if (!/^(?:blob|data):/.test(request.url())) page.sent.push(`${request.method()} ${request.url()}`);
    });
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`));
    page.on('console', (message) => /Security Policy/.test(message.text()) && faults.push(message.text()));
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

export const choose = (page, what, path) => page.getByLabel(`Choose a ${what}`).setInputFiles(path);

/** As the system does it, so that folders arrive as folders. */
export async function drop(page, ...files) {
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files, dragOperationsMask: 1 };
  for (const type of ['dragEnter', 'dragOver', 'drop']) {
    await session.send('Input.dispatchDragEvent', { type, x: 100, y: 300, data });
  }
}

export async function download(page, name) {
  const [saved] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('link', { name }).click(),
  ]);
  return saved;
}

/** Once nothing is loading: no finding of axe, and nothing wider than the screen. */
export async function expectAccessible(page) {
  await expect.poll(() => page.locator('.busy').count(), { timeout }).toBe(0);
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(AXE);
  const { violations } = await page.evaluate('axe.run({ resultTypes: ["violations"], preload: false })');
  expect(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)).toEqual([]);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(page.viewportSize().width);
}
