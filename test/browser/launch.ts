// Finds and starts the browsers of this machine. Neither may reach out by itself.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium, firefox } from 'playwright-core';

const FIREFOX_SETTINGS = {
  // Updates, telemetry, captive portal, remote settings, safe browsing, and whatever else calls home.
  'app.normandy.enabled': false,
  'app.update.disabledForTesting': true,
  'browser.region.network.url': '',
  'browser.region.update.enabled': false,
  'browser.safebrowsing.provider.mozilla.updateURL': '',
  'browser.safebrowsing.update.enabled': false,
  'browser.topsites.contile.enabled': false,
  'datareporting.healthreport.documentServerURI': '',
  'datareporting.policy.dataSubmissionEnabled': false,
  'dom.push.connection.enabled': false,
  'extensions.blocklist.enabled': false,
  'extensions.systemAddon.update.enabled': false,
  'extensions.update.enabled': false,
  'media.gmp-manager.updateEnabled': false,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'services.settings.server': 'data:,#remote-settings-dummy/v1',
  'toolkit.telemetry.enabled': false,
  // The tests use only 127.0.0.1, so anything missed above finds no address.
  'network.dns.disabled': true,
  'network.proxy.type': 0,
  'network.trr.mode': 5,
  // Playwright lets pages on a disk read each other, which a user's Firefox does not.
  'security.fileuri.strict_origin_policy': true,
  // WebDriver cannot choose the colours here, so dark is tested in this browser, and light mostly in Chromium.
  'layout.css.prefers-color-scheme.content-override': 0,
  // Each test has a new context. It takes over the last one's process, and none is started ahead of need.
  'dom.ipc.keepProcessesAlive.web': 1,
  'dom.ipc.processCount': 1,
  'dom.ipc.processPrelaunch.enabled': false,
  'fission.autostart': false,
  'fission.webContentIsolationStrategy': 0,
};

// This list replaces Playwright's.
const CHROMIUM_FEATURES_OFF = [
  // Two more processes for each context, which would double what it costs (0.6 s of CPU).
  'InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess',
  'WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,WebUIOmniboxPopup,WebUIReloadButton',
  // These call home, or look for devices.
  'AimEnabled,DialMediaRouteProvider,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,Translate',
  // These get in the driver's way.
  'AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,PaintHolding',
];

export function launch(name, downloadsPath) {
  if (name === 'chromium') {
    return chromium.launch({
      executablePath: find('CHROMIUM', ['chromium', 'chromium-browser', 'google-chrome']),
      downloadsPath,
      args: [
        '--disable-gpu',
        '--disable-quic',
        `--disable-features=${CHROMIUM_FEATURES_OFF.join(',')}`,
        '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
      ],
    });
  }
  // This channel speaks WebDriver BiDi, so it needs no patched Firefox. From 1.65 Playwright sends a command
  // that Firefox ESR 153 lacks (emulation.setMediaFeaturesOverride), so package.json holds it at 1.64.
  return firefox.launch({
    channel: 'moz-firefox',
    executablePath: find('FIREFOX', ['firefox-esr', 'firefox']),
    downloadsPath,
    firefoxUserPrefs: FIREFOX_SETTINGS,
    // Without it, a released Firefox ignores services.settings.server.
    env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: '1' },
  });
}

function find(setting, names) {
  const onPath = process.env.PATH.split(delimiter).flatMap((folder) =>
    names.map((name) => join(folder, name)),
  );
  const path = process.env[setting] ?? onPath.find(existsSync);
  if (path === undefined)
    throw new Error(`${names[0]} is not on PATH; install it, or set ${setting} to its path`);
  return path;
}
