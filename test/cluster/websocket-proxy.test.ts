import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { App, Chart, Duration, Testing } from 'cdk8s';
import { WebSocketDeployment } from '../../charts/websocket';
import { BASE_IMAGE, pushImage } from './support/images';
import { apply, createNamespace, deleteNamespace, get, serviceAddress, until } from './support/kube';
import { rollsafe } from './support/process';
import { addPython } from './support/python';
import { startClients } from './websocket/clients';

const CLIENTS = 1000;
const PODS = 2;
const image = (version: string) => `websocket/python:${version}`;
const stops: (() => unknown)[] = [];

beforeAll(async () => {
  await pushImage(image('base'), ['/bin/bash'], async (root) => {
    await addPython(root);
    cpSync(join(__dirname, 'websocket/server.py'), join(root, 'server.py'));
  });
  for (const version of ['v1', 'v2']) {
    await pushImage(image(version), ['/usr/bin/python3.6', '/server.py', version], () => undefined, image('base'));
  }
});

afterAll(async () => {
  for (const stop of stops) await stop();
});

test("a Python server's 1,000 clients reconnect once through the proxy, never inside a message", async () => {
  const namespace = await createNamespace('proxy');
  stops.push(() => deleteNamespace(namespace));
  function deploy(version: string) {
    const chart = new Chart(new App(), 'chat', { namespace });
    new WebSocketDeployment(chart, 'chat', {
      containers: [{ name: 'chat', image: image(version), portNumber: 8080 }],
      proxy: { image: BASE_IMAGE },
      securityContext: { user: 1000 },
      replicas: PODS,
      minReady: Duration.seconds(1),
      settle: Duration.seconds(5),
      drainWindow: Duration.seconds(10),
    }).exposeViaService();
    return apply(namespace, 'chat', Testing.synth(chart));
  }
  expect(await deploy('v1')).toMatchObject({ code: 0 });
  const clients = startClients(`ws://${await serviceAddress(namespace, 'chat')}:8080`, CLIENTS);
  stops.unshift(clients.stop);
  await clients.allConnected();

  const steps = { v2: () => deploy('v2'), v1: () => rollsafe(['rollback', '--release', 'chat', '-n', namespace]) };
  for (const [version, step] of Object.entries(steps)) {
    const seen = await clients.during(async () => {
      expect(await step()).toMatchObject({ code: 0 });
      await until('the old pods to end', async () => (await get('pods', '-n', namespace)).items.length === PODS);
    });
    process.stdout.write(`through the proxy to ${version}: ${JSON.stringify(seen)}\n`);
    expect(seen).toMatchObject({ once: CLIENTS, toOldPods: 0, versions: [version], closeCodes: [1012] });
    expect(seen.cutMidMessage).toBe(0);
    expect(seen.messages).toBeGreaterThan(CLIENTS);
  }
});
