/** The shop sample's objects, with one stand-in image for all its programs. kube-proxy stands in for the ALB. */
import { join } from 'node:path';
import { App, Duration, Size } from 'cdk8s';
import { ShopChart } from '../../bin/shop/chart';
import { Drain, NodeRole } from '../../lib/k8s';
import { pushNodeApp } from './support/images';
import {
  apply,
  createNamespace,
  deleteNamespace,
  get,
  kubectl,
  kubectlApply,
  serviceAddress,
  until,
} from './support/kube';
import { request, startLoad } from './support/load';
import { ROOT } from './support/process';

const answerOf = (version: number) => `api:${version} catalog:${version} search:${version}`;
let namespace: string;
let url: string;

async function deploy(version: number, gibibytes = 1) {
  const chart = new ShopChart(new App(), 'shop', {
    namespace,
    imageOf: () => `shop/all:${version}`,
    nodeRoles: {
      serving: NodeRole.fromAttributes({ name: 'function', minSize: 3 }),
      batch: NodeRole.fromAttributes({ name: 'general', minSize: 1 }),
    },
    host: 'shop.example.com',
    certificate: { certificateArn: 'arn:aws:acm:eu-west-1:111122223333:certificate/example' },
    settings: { QUEUE_URL: 'none', TABLE_NAME: 'none' },
    index: { size: Size.gibibytes(gibibytes), storageClassName: namespace },
    bake: Duration.seconds(3),
    timing: { drain: Drain.sleep(Duration.seconds(5)), minReady: Duration.seconds(3) },
  });
  const { code, output } = await apply(namespace, 'shop', chart.toJson());
  if (code !== 0) throw new Error(`the deploy failed:\n${output}`);
  return output;
}

/** The lab has no storage driver, so its class has volumes that are made ahead, and nothing enlarges them. */
function storage() {
  const metadata = (name: string) => ({ name, labels: { test: namespace } });
  const volume = (name: string) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: metadata(name),
    spec: {
      capacity: { storage: '1Gi' },
      accessModes: ['ReadWriteOnce'],
      storageClassName: namespace,
      hostPath: { path: `/tmp/${name}`, type: 'DirectoryOrCreate' },
    },
  });
  const provisioner = 'kubernetes.io/no-provisioner';
  return [
    {
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: metadata(namespace),
      provisioner,
      allowVolumeExpansion: true,
    },
    volume(`${namespace}-0`),
    volume(`${namespace}-1`),
  ];
}

const itemsOf = async (...args: string[]) => (await get(...args, '-n', namespace)).items;
const uidsOf = (items) => items.map(({ metadata }) => metadata.uid);

beforeAll(async () => {
  namespace = await createNamespace('shop');
  await kubectlApply(storage());
  const push = (version: number) =>
    pushNodeApp(`shop/all:${version}`, join(ROOT, 'test/cluster/apps/shop.js'), { version });
  await Promise.all([push(1), push(2)]);
  await deploy(1);
  url = `http://${await serviceAddress(namespace, 'api')}:8080`;
  await until('the first pods', async () => {
    const answers = await Promise.all(Array.from({ length: 20 }, () => request(url, 5)));
    return answers.every((answer) => answer === answerOf(1));
  });
});

afterAll(async () => {
  await deleteNamespace(namespace);
  await kubectl('delete', 'storageclass,persistentvolume', '-l', `test=${namespace}`, '--wait=false');
  await kubectl('delete', 'priorityclass', `${namespace}-serving`, '--ignore-not-found');
});

test('every image changes under load, after the migration and a canary, and no request is lost', async () => {
  const claims = uidsOf(await itemsOf('pvc'));
  const load = startLoad(url, 25);
  expect(await deploy(2)).toMatch(/migrate: complete[^]*canary/);
  await until('the old pods to be gone', async () => {
    const running = await itemsOf('pods', '--field-selector=status.phase=Running');
    return running.every(({ spec }) => spec.containers[0].image.endsWith(':2'));
  });
  const { sent, failures, answers } = await load.stop();
  console.info(`the shop: ${failures.length} of ${sent} requests failed`);

  expect(failures).toEqual([]);
  expect([...answers]).toEqual(expect.arrayContaining([answerOf(1), answerOf(2)]));
  expect(sent).toBeGreaterThan(500);
  expect(uidsOf(await itemsOf('pvc'))).toEqual(claims);
  expect((await get('daemonset', 'logs', '-n', namespace)).status.numberReady).toBeGreaterThanOrEqual(4);
});

test('the nightly job runs its new image to the end', async () => {
  await kubectl('create', 'job', 'report-now', '--from=cronjob/report', '-n', namespace);
  await kubectl('wait', 'job/report-now', '--for=condition=Complete', '--timeout=90s', '-n', namespace);
  expect((await kubectl('logs', 'job/report-now', '-n', namespace)).trim()).toBe('report:2');
});

test('a larger claim template grows the claims, and keeps the pods', async () => {
  const search = () => itemsOf('pods,pvc', '-l', 'rollsafe.dev/statefulset=search');
  const before = uidsOf(await search());
  await deploy(2, 2);

  const after = await search();
  const set = await get('statefulset', 'search', '-n', namespace);
  const sized = [...set.spec.volumeClaimTemplates, ...after.filter(({ kind }) => kind === 'PersistentVolumeClaim')];
  expect(sized.map(({ spec }) => spec.resources.requests.storage)).toEqual(['2Gi', '2Gi', '2Gi']);
  expect(uidsOf(after)).toEqual(before);
  expect(set.status).toMatchObject({ readyReplicas: 2, updatedReplicas: 2 });
});
