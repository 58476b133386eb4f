import { createNamespace, deleteNamespace, kubectl, kubectlApply, manifestFile, until, get } from './support/kube';
import { rollsafe } from './support/process';

let namespace: string;

/** Objects of many kinds, leaving out every field that the server fills in. No pod is ever scheduled. */
function objects(tag = '1.0') {
  const object = (apiVersion: string, kind: string, name: string, fields: object) => ({
    apiVersion,
    kind,
    metadata: { name, namespace },
    ...fields,
  });
  const container = {
    name: 'app',
    image: `team/app:${tag}`,
    ports: [{ containerPort: 8080 }],
    env: [{ name: 'POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
    resources: { limits: { cpu: 0.5, memory: '1024Mi' } },
    readinessProbe: { httpGet: { port: 8080 } },
    lifecycle: { preStop: { sleep: { seconds: 1 } } },
  };
  const pod = {
    serviceAccountName: 'app',
    schedulerName: 'none',
    containers: [container],
    volumes: [{ name: 'config', configMap: { name: 'app' } }],
  };
  const pods = (app: string, more = {}) => ({
    selector: { matchLabels: { app } },
    template: { metadata: { labels: { app } }, spec: { ...pod, ...more } },
  });
  const job = { template: { spec: { ...pod, restartPolicy: 'Never' } } };
  return [
    object('v1', 'ServiceAccount', 'app', {}),
    object('v1', 'ConfigMap', 'app', { data: { level: 'info' } }),
    object('v1', 'Secret', 'app', { stringData: { password: 'hunter1' } }),
    object('v1', 'Service', 'web', { spec: { type: 'NodePort', selector: { app: 'web' }, ports: [{ port: 8080 }] } }),
    object('v1', 'PersistentVolumeClaim', 'data', {
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    }),
    object('apps/v1', 'Deployment', 'web', { spec: { replicas: 2, ...pods('web') } }),
    object('apps/v1', 'DaemonSet', 'agent', { spec: pods('agent', { nodeSelector: { role: 'function' } }) }),
    object('apps/v1', 'StatefulSet', 'store', { spec: { replicas: 0, serviceName: 'web', ...pods('store') } }),
    object('batch/v1', 'CronJob', 'report', {
      spec: { schedule: '0 0 1 1 *', suspend: true, jobTemplate: { spec: job } },
    }),
    object('policy/v1', 'PodDisruptionBudget', 'web', {
      spec: { maxUnavailable: 1, selector: { matchLabels: { app: 'web' } } },
    }),
  ];
}

async function plan(...args: string[]) {
  const { stdout, stderr } = await rollsafe(['plan', ...args, '--live', '--format', 'json']);
  expect(stderr).toBe('');
  expect(stdout).not.toMatch(/hunter|aHVudGVy/);
  return JSON.parse(stdout);
}

beforeAll(async () => {
  namespace = await createNamespace('plan');
  await kubectlApply(objects());
  await until(
    'the DaemonSet counts its nodes',
    async () => (await get('-n', namespace, 'daemonset', 'agent')).status.desiredNumberScheduled,
  );
});
afterAll(() => deleteNamespace(namespace));

test("the server's defaults are no drift, live or saved with kubectl", async () => {
  const source = manifestFile(objects());
  expect(await plan(source, source)).toMatchObject({ verdict: 'unchanged', drift: [] });
  const input = await kubectl('get', '-f', source, '-o', 'yaml', '--show-managed-fields');
  expect((await rollsafe(['plan', '-', source], { input })).stdout).toMatch(/^UNCHANGED/);
});

test('the cluster as the baseline gives the restarts and the node count', async () => {
  const made = await plan(manifestFile(objects('1.1')));
  expect(made.objects).toHaveLength(4);
  expect(made.rollouts).toMatchObject([
    { name: 'web', pods: 2 },
    { name: 'agent', pods: 3, minAvailable: 2 },
  ]);
});

test('edits by hand are listed apart from the change', async () => {
  await kubectl('-n', namespace, 'set', 'image', 'deployment/web', 'app=team/app:hotfix');
  await kubectl('-n', namespace, 'patch', 'secret', 'app', '-p', '{"stringData":{"password":"hunter2"}}');
  await kubectl('-n', namespace, 'delete', 'poddisruptionbudget', 'web');
  const source = manifestFile(objects());

  const made = await plan(source, source);

  expect([made.verdict, made.objects]).toEqual(['review', []]);
  expect(made.drift).toMatchObject([
    { id: `Secret/${namespace}/app`, fields: [{ path: 'data.password', hidden: true }] },
    { id: `Deployment/${namespace}/web`, fields: [{ from: 'team/app:1.0', to: 'team/app:hotfix' }] },
    { id: `PodDisruptionBudget/${namespace}/web`, missing: true },
  ]);
  expect(made.rollouts).toMatchObject([{ name: 'web', images: [{ from: 'team/app:hotfix', to: 'team/app:1.0' }] }]);
});
