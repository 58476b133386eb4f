import { join } from 'node:path';
import { App, Chart, Duration, Testing } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import { WebSocketDeployment } from '../../charts/websocket';
import { pushNodeApp } from './support/images';
import {
  apply,
  createNamespace,
  deleteNamespace,
  get,
  kubectl,
  kubectlApply,
  serves,
  serviceAddress,
  until,
} from './support/kube';
import { rollsafe, run } from './support/process';
import { startClients } from './websocket/clients';
import { startStarter } from './websocket/starter';

const CLIENTS = 1000;
const WINDOW_SECONDS = 25;
const PEAK_LIMIT = (1.5 * CLIENTS) / WINDOW_SECONDS;

const image = (version: string) => `websocket/chat:${version}`;
const report = (name: string, figures: object) => process.stdout.write(`${name}: ${JSON.stringify(figures)}\n`);

beforeAll(async () => {
  for (const version of ['v1', 'v2', 'crash']) {
    await pushNodeApp(image(version), join(__dirname, 'websocket/server.js'), { version, crash: version === 'crash' });
  }
});

/** Runs a test in a namespace of its own, with ways to deploy the chat server there and to connect to it. */
async function scenario(props: object, body: (lab: any) => Promise<void>) {
  const namespace = await createNamespace('websocket');
  const starter = await startStarter();
  const stops: (() => unknown)[] = [starter.stop, () => deleteNamespace(namespace)];
  const pods = async () => (await get('pods', '-n', namespace, '-l', 'rollsafe.dev/deployment=chat')).items;

  function objects(version: string) {
    const chart = new Chart(new App(), 'chat', { namespace });
    const envVariables = { STARTER_URL: kplus.EnvValue.fromValue(starter.url) };
    new WebSocketDeployment(chart, 'chat', {
      containers: [{ name: 'chat', image: image(version), portNumber: 8080, envVariables }],
      securityContext: { user: 1000 },
      minReady: Duration.seconds(1),
      settle: Duration.seconds(5),
      ...props,
    }).exposeViaService();
    return Testing.synth(chart);
  }
  /** Waits until exactly this many pods exist, all of this version and ready. */
  const settled = (version: string, count: number) =>
    until(`${count} pods of ${version} and no others`, async () => {
      const all = await pods();
      return all.length === count && all.every((pod) => serves(pod) && pod.spec.containers[0].image === image(version));
    });
  async function connect(count: number) {
    const address = await serviceAddress(namespace, 'chat');
    const clients = startClients(`ws://${address}:8080`, count);
    stops.unshift(clients.stop);
    await clients.allConnected();
    return clients;
  }
  const here = (...args: string[]) => kubectl('-n', namespace, ...args);

  try {
    await body({ namespace, starter, objects, pods, settled, connect, kubectl: here });
  } finally {
    for (const stop of stops) await stop();
  }
}

const FLEET = { replicas: 4, drainWindow: Duration.seconds(WINDOW_SECONDS) };
const SMALL = { replicas: 2, drainWindow: Duration.seconds(2) };
const succeeds = async (command) => expect(await command).toMatchObject({ code: 0 });

test.concurrent('1,000 clients reconnect once in an update and in a rollback, and never for a crashing image', () =>
  scenario(FLEET, async ({ namespace, objects, settled, connect }) => {
    await succeeds(apply(namespace, 'chat', objects('v1')));
    const clients = await connect(CLIENTS);
    const steps = {
      v2: () => apply(namespace, 'chat', objects('v2')),
      v1: () => rollsafe(['rollback', '--release', 'chat', '--namespace', namespace]),
    };
    for (const [version, step] of Object.entries(steps)) {
      const seen = await clients.during(() => succeeds(step()).then(() => settled(version, 4)));
      report(`to ${version}`, seen);
      expect(seen).toMatchObject({ once: CLIENTS, toOldPods: 0, versions: [version], closeCodes: [1012] });
      expect(seen.peak).toBeLessThanOrEqual(PEAK_LIMIT);
    }

    const seen = await clients.during(async () => {
      expect(await apply(namespace, 'chat', objects('crash'))).toMatchObject({ code: 1 });
      await settled('v1', 4);
    });
    report('to a crashing image', seen);
    expect(seen).toMatchObject({ never: CLIENTS, closeCodes: [] });
  }),
);

test.concurrent('a default rolling update fails each of those checks', () =>
  scenario(FLEET, async ({ objects, settled, connect }) => {
    const plain = (version: string) => {
      const all = objects(version);
      const { spec } = all.find(({ kind }) => kind === 'Deployment');
      delete spec.strategy;
      spec.template.spec.containers[0].env.push({ name: 'DRAIN', value: 'off' });
      return all;
    };
    await kubectlApply(plain('v1')).then(() => settled('v1', 4));
    const clients = await connect(CLIENTS);
    const seen = await clients.during(() => kubectlApply(plain('v2')).then(() => settled('v2', 4)));
    report('default rolling update', seen);
    expect(seen.moreThanOnce).toBeGreaterThan(0);
    expect(seen.toOldPods).toBeGreaterThan(0);
    expect(seen.peak).toBeGreaterThan(PEAK_LIMIT);
  }),
);

test.concurrent('a stuck rollout holds the barrier, and its rollback, an eviction and a scale-in each move few', () =>
  scenario(SMALL, async ({ namespace, starter, objects, pods, settled, connect, kubectl }) => {
    await kubectlApply(objects('v1')).then(() => settled('v1', 2));
    const clients = await connect(100);

    let leaving = '';
    const stuck = await clients.during(async () => {
      starter.allow(1);
      await kubectlApply(objects('v2'));
      leaving = (await until('an old pod to terminate', async () => (await pods()).find(isTerminating))).metadata.name;
      await until('the barrier', async () => (await kubectl('logs', leaving)).includes('1 old pod(s) still take'));
      // Without the barrier, the settle time, the pause and the window would all be over by then.
      await new Promise((resolve) => setTimeout(resolve, 11_000));
    });
    expect(stuck).toMatchObject({ never: 100 });

    /** Only the clients of the pod that `action` removes may move, and only once. */
    async function movesOnly(pod: string, left: number, action: () => Promise<unknown>) {
      const held = clients.onPod(pod);
      const seen = await clients.during(() => action().then(() => settled('v1', left)));
      expect(held).toBeGreaterThan(0);
      expect(seen).toMatchObject({ once: held, moreThanOnce: 0, versions: ['v1'], closeCodes: [1012] });
    }
    const busiest = async () =>
      (await pods()).map(({ metadata }) => metadata.name).sort((a, b) => clients.onPod(b) - clients.onPod(a))[0];

    starter.allow(Infinity);
    await movesOnly(leaving, 2, () => kubectlApply(objects('v1')));

    const evicted = await busiest();
    await movesOnly(evicted, 2, () => evict(namespace, evicted));

    const surplus = await busiest();
    await kubectl('annotate', 'pod', surplus, 'controller.kubernetes.io/pod-deletion-cost=-1');
    await movesOnly(surplus, 1, () => kubectl('scale', 'deployment/chat', '--replicas=1'));
  }),
);

test.concurrent('without its Role a pod falls back to a timed wait, and without its Deployment it does not wait', () =>
  scenario({ ...SMALL, replicas: 1, barrierTimeout: Duration.seconds(20) }, async (lab) => {
    const { objects, pods, settled, connect, kubectl } = lab;
    await kubectlApply(objects('v1')).then(() => settled('v1', 1));
    const clients = await connect(20);
    /** Gives the log of the one pod, from before `action` until the pod has ended. */
    async function logDuring(action: () => Promise<unknown>) {
      const [{ metadata }] = await pods();
      return (await Promise.all([kubectl('logs', '--follow', metadata.name), action()]))[0];
    }

    const seen = await clients.during(async () => {
      await kubectl('delete', 'role', 'chat-drain');
      const log = await logDuring(() => kubectl('set', 'image', 'deployment/chat', `chat=${image('v2')}`));
      expect(log).toMatch(/cannot read the Deployment \(HTTP 403.*falling back to a timed wait/);
      await settled('v2', 1);
    });
    expect(seen).toMatchObject({ once: 20, versions: ['v2'], closeCodes: [1012] });

    await kubectlApply(objects('v2'));
    const log = await logDuring(() => kubectl('delete', 'deployment', 'chat'));
    expect(log).toMatch(/the barrier is clear[^]*closing 20 socket\(s\)[^]*drained/);
  }),
);

function isTerminating({ metadata }) {
  return metadata.deletionTimestamp !== undefined;
}

/** Evicts as a node drain does, trying again while the disruption budget forbids it. */
function evict(namespace: string, name: string) {
  const input = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace } });
  const path = `/api/v1/namespaces/${namespace}/pods/${name}/eviction`;
  return until('the eviction', () => run('kubectl', ['create', '--raw', path, '-f', '-'], { input }));
}
