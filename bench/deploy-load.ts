// What a deploy asks of the API server: bytes in a cluster with many nodes, and requests for a release of many objects.
import { connect, createServer, type AddressInfo } from 'node:net';
import { daemonSet } from '../test/cluster/engine/fixtures';
import { labConfig, startProxy } from '../test/cluster/engine/proxy';
import { pushBaseImage, pushWebApp } from '../test/cluster/support/images';
import {
  apply,
  createNamespace,
  deleteNamespace,
  kubectl,
  kubectlApply,
  manifestFile,
} from '../test/cluster/support/kube';
import { inLab } from './lab';

const IDLE_NODES = Number(process.env.BENCH_NODES ?? 300);
const OBJECTS = Number(process.env.BENCH_OBJECTS ?? 5000);
const NODE_BYTES = 12_000;
/** `growth` is the time of the release over that of one a fifth its size: 5 is linear, and the rest is for noise. */
const TARGET = { megabytes: 3, requestsPerObject: 3, growth: 6.5 };
const IDLE_LABEL = 'bench.rollsafe.dev/idle';

async function mustApply(...args: Parameters<typeof apply>) {
  const { code, stderr } = await apply(...args);
  if (code !== 0) throw new Error(stderr);
}

async function secondsOf(work: () => Promise<unknown>) {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

/** A node that no kubelet runs and no pod tolerates. Most of a real node's size is its list of images. */
function idleNode(index: number) {
  const digest = () => Buffer.from(crypto.getRandomValues(new Uint8Array(32))).toString('hex');
  const image = (at: number) => ({ names: [`registry.example/team/app-${at}@sha256:${digest()}`], sizeBytes: 1e8 });
  const count = Math.round(NODE_BYTES / JSON.stringify(image(10)).length);
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name: `idle-${index}`, labels: { [IDLE_LABEL]: 'true' } },
    spec: { taints: [{ key: IDLE_LABEL, effect: 'NoSchedule' }] },
    status: {
      images: Array.from({ length: count }, (_, at) => image(at)),
      conditions: [{ type: 'Ready', status: 'True' }],
    },
  };
}

/** A kubeconfig that leads to the lab through a relay, which counts the bytes that come back, TLS and all. */
async function countingRelay() {
  const config = await labConfig();
  const { cluster } = config.clusters[0];
  const { hostname, port } = new URL(cluster.server);
  let bytes = 0;
  const server = createServer((client) => {
    const upstream = connect(Number(port), hostname).on('data', (chunk) => (bytes += chunk.length));
    client.on('error', () => upstream.destroy()).pipe(upstream);
    upstream.on('error', () => client.destroy()).pipe(client);
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve).unref());
  cluster.server = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  cluster['tls-server-name'] = 'kubernetes.default.svc';
  return { kubeconfig: manifestFile([config]), megabytes: () => bytes / 1e6 };
}

async function manyNodes(namespace: string) {
  await pushBaseImage();
  const [first, second] = [await pushWebApp('bench/web:first'), await pushWebApp(`bench/web:${crypto.randomUUID()}`)];
  const drain = { lifecycle: { preStop: { sleep: { seconds: 3 } } } };
  const objects = (image: string) => [daemonSet('web', image, { spec: { minReadySeconds: 2 }, container: drain })];
  await mustApply(namespace, 'web', objects(first));
  const relay = await countingRelay();
  try {
    const nodes = Array.from({ length: IDLE_NODES }, (_, at) => idleNode(at));
    if (nodes.length > 0) await kubectl('create', '-f', manifestFile(nodes));
    const seconds = await secondsOf(() =>
      mustApply(namespace, 'web', objects(second), '--kubeconfig', relay.kubeconfig),
    );
    const size = `${relay.megabytes().toFixed(2)} MB (target: under ${TARGET.megabytes})`;
    console.log(`A rollout of ${seconds.toFixed(0)} s beside ${IDLE_NODES} idle nodes downloads ${size}.\n`);
    return relay.megabytes() < TARGET.megabytes;
  } finally {
    await kubectl('delete', '--raw', `/api/v1/nodes?labelSelector=${IDLE_LABEL}`);
  }
}

async function manyObjects(crowded: string) {
  const [forSmall, forLarge] = [await createNamespace('bench'), await createNamespace('bench')];
  let requests = 0;
  const proxy = await startProxy({ before: () => void requests++ });
  const flags = ['--kubeconfig', proxy.kubeconfig];
  const measure = async (tool: string, change: string, namespace: string, count: number) => {
    const [name] = tool.split(' ');
    const objects = Array.from({ length: count }, (_, at) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: `${name}-${at}`, namespace },
      data: { change },
    }));
    requests = 0;
    const seconds = await secondsOf(() =>
      tool === 'rollsafe apply' ? mustApply(namespace, name, objects, ...flags) : kubectlApply(objects, ...flags),
    );
    console.log(`| \`${tool}\` | ${count} | ${change} | ${seconds.toFixed(1)} | ${(requests / count).toFixed(2)} |`);
    return { seconds, perObject: requests / count };
  };
  try {
    console.log('| Tool | Objects | Change | Time, s | Requests an object |\n|---|--:|---|--:|--:|');
    const few = Math.round(OBJECTS / 5);
    await measure('kubectl apply --server-side', 'create', crowded, OBJECTS);
    const beside = await measure('rollsafe apply', "create, beside kubectl's", crowded, few);
    const small = await measure('rollsafe apply', 'create', forSmall, few);
    const created = await measure('rollsafe apply', 'create', forLarge, OBJECTS);
    const updated = await measure('rollsafe apply', 'update', forLarge, OBJECTS);
    const most = Math.max(...[beside, small, created, updated].map(({ perObject }) => perObject));
    const growth = created.seconds / small.seconds;
    console.log(`\nFive times the objects take ${growth.toFixed(1)} times as long (target: ${TARGET.growth}).`);
    console.log(`Target: at most ${TARGET.requestsPerObject} requests an object.`);
    return growth <= TARGET.growth && most <= TARGET.requestsPerObject;
  } finally {
    proxy.stop();
    await Promise.all([forSmall, forLarge].map((namespace) => deleteNamespace(namespace)));
  }
}

inLab(__filename, async () => {
  for (const benchmark of [manyNodes, manyObjects]) {
    const namespace = await createNamespace('bench');
    if (!(await benchmark(namespace).finally(() => deleteNamespace(namespace)))) process.exitCode = 1;
  }
});
