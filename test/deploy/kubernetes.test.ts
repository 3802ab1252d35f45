import { copyFileSync, cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { holdfast, temporaryFolder } from '../support/cli.js';
import { freePort } from '../support/free-port.js';
import { PROJECT } from '../support/shell.js';
import { Container } from './container.js';
import { startManagedPostgres } from './database-server.js';
import { image } from './image.js';
import { build } from './kustomize.js';
import { commandsUnder, tokenIn } from './manual.js';

const [init, migrate, log] = ['init', 'migrate', 'log'].map((name) => build(name));
const commandOf = ({ container }) => [...(container.command ?? image.entrypoint), ...(container.args ?? [])];

function environmentOf({ container, configMap }) {
  const env = { ...image.env, ...configMap(container.envFrom[0].configMapRef) };
  for (const { name, value, valueFrom } of container.env) {
    const reference = valueFrom?.configMapKeyRef;
    const text = reference
      ? configMap(reference)[reference.key]
      : value.replace(/\$\((\w+)\)/g, (_, key) => env[key]);
    if (text !== undefined) env[name] = text;
  }
  return env;
}

describe('the manifests', () => {
  it.each(Object.entries({ init, migrate, log }))('confine the pod of %s', (_name, { objects, pod }) => {
    expect(new Set(objects.map(({ metadata }) => metadata.namespace))).toEqual(new Set(['holdfast']));
    expect(pod).toMatchObject({
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [
        {
          image: log.container.image,
          securityContext: {
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ['ALL'] },
          },
        },
      ],
    });
    expect(`${pod.securityContext.runAsUser}:${pod.securityContext.fsGroup}`).toBe(image.user);
  });

  it("give each instance a volume for its guard, and none the owner's password", () => {
    const { name } = log.container.volumeMounts.find(
      ({ mountPath }) => mountPath === image.env.HOLDFAST_DATA,
    );
    expect(log.workload.spec.volumeClaimTemplates).toMatchObject([{ metadata: { name } }]);
    expect(JSON.stringify(log.objects)).not.toContain('owner');
  });

  it('select the instances with every Service, budget and policy', () => {
    const { labels } = log.workload.spec.template.metadata;
    const selectors = log.objects.flatMap(({ spec }) => spec?.selector ?? spec?.podSelector ?? []);
    expect(selectors.map((selector) => selector.matchLabels ?? selector)).toEqual(Array(5).fill(labels));
  });

  it('hand the instances a file of witnesses once the lines for it are uncommented', () => {
    const folder = temporaryFolder();
    cpSync(join(PROJECT, 'deploy/kubernetes'), folder, { recursive: true });
    const path = join(folder, 'log/kustomization.yaml');
    writeFileSync(path, readFileSync(path, 'utf8').replace(/# (?=files:|literals:)/g, ''));
    writeFileSync(join(folder, 'log/witnesses.txt'), 'quorum a\n');
    const witnessed = build('log', folder);
    const volume = witnessed.pod.volumes.find(({ configMap }) => configMap);
    const { mountPath } = witnessed.container.volumeMounts.find(({ name }) => name === volume.name);
    expect(witnessed.configMap(volume.configMap)['witnesses.txt']).toBe('quorum a\n');
    expect(environmentOf(witnessed).HOLDFAST_WITNESSES).toBe(`${mountPath}/witnesses.txt`);
  });
});

describe('their pods, as plain processes', () => {
  let database;
  beforeAll(async () => {
    database = await startManagedPostgres();
  });
  afterAll(() => database?.stop());

  /** With the files that the manual's "kubectl create secret" puts in it. */
  function mountSecret(name, folder) {
    const line = commandsUnder('Kubernetes')[0]
      .split('\n')
      .find((text) => text.includes(`generic ${name} `));
    for (const [, key, file] of line.matchAll(/--from-file=(?:(\w+)=)?(\S+)/g))
      copyFileSync(join(database.cwd, file), join(folder, key ?? basename(file)));
  }

  async function schedule(manifests) {
    const root = temporaryFolder();
    const mounts = { '/data': join(root, 'unmounted') };
    for (const { name, mountPath } of manifests.container.volumeMounts) {
      mkdirSync((mounts[mountPath] = join(root, name)));
      const secret = manifests.pod.volumes.find((volume) => volume.name === name)?.secret;
      if (secret) mountSecret(secret.secretName, mounts[mountPath]);
    }
    const addresses = { ...database.addresses, 'holdfast:6962': await freePort() };
    return new Container({ env: environmentOf(manifests), mounts, addresses });
  }

  async function startInstance() {
    const pod = await schedule(log);
    const started = pod.start(commandOf(log));
    const { startupProbe, livenessProbe, readinessProbe, ports } = log.container;
    const urlAt = (port) =>
      pod.translate(`http://127.0.0.1:${ports.find(({ name }) => name === port).containerPort}`);
    for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe])
      await started.until(async () =>
        expect((await fetch(urlAt(httpGet.port) + httpGet.path)).status).toBe(200),
      );
    return { pod, started, url: urlAt('http') };
  }

  it('create the log, migrate it, and serve it from several instances', async () => {
    const { cwd } = database;
    const creator = await schedule(init);
    const creating = creator.start(commandOf(init));
    await creating.until(() => creator.run(init.container.readinessProbe.exec.command));
    const [, copyOut] = /exec job\/holdfast-init -- (.*)/.exec(commandsUnder('Kubernetes')[0]);
    await Object.assign(creator, { cwd }).run(['sh', '-ec', copyOut]);
    await creating.until(() => expect(creating.output).toContain('Created the log log.example.com/agents'));
    await (await schedule(migrate)).run(commandOf(migrate));
    await creating.stop();

    const instances = await Promise.all([startInstance(), startInstance()]);
    const added = await instances[0].pod.run(['holdfast', 'recorder', 'add', 'ci']);
    const env = { HOLDFAST_TOKEN: tokenIn(added), HOLDFAST_TRUST: 'secrets/trust.txt' };
    for (const [index, { pod, started, url }] of instances.entries()) {
      const anchored = await holdfast(['anchor', String(index).repeat(64), '--log', url, '--json'], {
        cwd,
        env,
      });
      expect(anchored.json).toMatchObject({ ok: true, index });
      expect(await started.stop()).toMatchObject({ status: 0 });
      expect(readFileSync(pod.translate('/data/released.checkpoint'), 'utf8').split('\n')[1]).toBe(
        String(index + 1),
      );
    }
  });
});
