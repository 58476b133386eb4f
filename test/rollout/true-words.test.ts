import { claim, Cluster, configMap, deployment, job, statefulSet } from '../support/api-server';

const annotations = (values) => ({ metadata: { annotations: values } });
const step = (image, spec = {}) =>
  job('smoke', image, { ...annotations({ 'rollsafe.dev/step': '{"order":1}' }), spec });

async function deployed(objects) {
  const cluster = new Cluster();
  expect(await cluster.apply(objects)).toMatchObject({ code: 0 });
  return cluster;
}

describe('a StatefulSet that deletes the claims of removed pods', () => {
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: claim('data').spec }];
  const db = (replicas) =>
    statefulSet('db', 'app:1', {
      spec: { replicas, volumeClaimTemplates, persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } },
    });

  async function claimsLeft(cluster) {
    await cluster.advance(10);
    expect(cluster.pods('app')).toHaveLength(1);
    expect((await cluster.status()).report.state).toBe('healthy');
    expect(cluster.get('StatefulSet/db').spec.persistentVolumeClaimRetentionPolicy.whenScaled).toBe('Delete');
    return cluster.list('PersistentVolumeClaim').length;
  }

  test.each([
    [[], 3],
    [['--accept', 'data-deleted:StatefulSet/default/db'], 1],
  ])('after a restored scale-up with %j has %i claims', async (flags, claims) => {
    const cluster = await deployed([db(1)]);
    const { stderr } = await cluster.apply([db(3), step('app:crash')], { flags });
    expect(stderr).toContain('restored revision 1');
    expect(await claimsLeft(cluster)).toBe(claims);
  });

  test('keeps them through a forced rollback', async () => {
    const cluster = await deployed([db(1)]);
    await cluster.apply([db(3)]);
    const { code, output } = await cluster.rollback({ flags: ['--force'] });
    expect([code, output]).toEqual([0, expect.stringContaining('the claims of the pods that go stay')]);
    expect(await claimsLeft(cluster)).toBe(3);
  });
});

test.each(['app:9', 'app:crash'])(
  'a pod set to %s does not outlast a rollout back to its own revision',
  async (image) => {
    const cluster = await deployed([statefulSet('db', 'app:1')]);
    cluster.setImage('StatefulSet/db', 'app:unready');
    cluster.setImage('Pod/db-0', image);
    await cluster.advance(20);
    expect(await cluster.apply([statefulSet('db', 'app:1')])).toMatchObject({ code: 0 });
    expect(cluster.pods('app').map(({ spec }) => spec.containers[0].image)).toEqual(['app:1', 'app:1']);
  },
);

test("a StatefulSet's pod that has worked and is not ready is kept, and named as what holds the rollout up", async () => {
  const cluster = await deployed([statefulSet('db', 'app:1')]);
  cluster.manager.kubelet.behaviour = () => ({ readyAfter: Infinity });
  cluster.remove('Pod/db-0');
  await cluster.advance(5);
  cluster.manager.kubelet.behaviour = undefined;
  const { uid } = cluster.get('Pod/db-0').metadata;
  let uidAtFailure;
  cluster.interceptors.add(() => {
    if (cluster.get('StatefulSet/db').spec.template.spec.containers[0].image === 'app:2')
      uidAtFailure = cluster.get('Pod/db-0').metadata.uid;
  });
  const { stderr } = await cluster.apply([statefulSet('db', 'app:2')]);
  expect([stderr, uidAtFailure]).toEqual([expect.stringMatching(/an old pod is not ready[^]*pod db-0/), uid]);
});

test('a new pod that is edited during the deploy is replaced before it ends', async () => {
  const cluster = await deployed([statefulSet('db', 'app:1')]);
  const run = cluster.apply([statefulSet('db', 'app:2'), step('app:slow')]);
  await cluster.until(() => cluster.get('Job/smoke'));
  cluster.setImage('Pod/db-0', 'app:9');
  expect(await run).toMatchObject({ code: 0, stderr: expect.stringContaining('replaced the pod db-0') });
  expect((await cluster.status()).code).toBe(0);
});

test.each(['pw:hunter2-secret', 'pw=hunter2-secret'])("a Secret's key %s is not printed", async (key) => {
  const secret = [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' }, stringData: { [key]: null } }];
  const cluster = new Cluster();
  for (const { code, output } of [await cluster.apply(secret), await cluster.plan(secret)]) {
    expect([code, output]).toEqual([2, expect.stringContaining('a space after the colon')]);
    expect(output).not.toContain('hunter2');
  }
});

test('an object that the API server cannot decode is refused at once, although it answers 500', async () => {
  const cluster = new Cluster();
  const message = 'failed to convert new object (default/a; /v1, Kind=ConfigMap) to proper version: illegal base64';
  cluster.fail(/^PATCH .*configmaps/, { status: 500, message });
  const { stderr, seconds } = await cluster.apply([configMap('a', {})]);
  expect([stderr, seconds]).toEqual([expect.stringContaining('ConfigMap/default/a is rejected'), 0]);
});

test('a key with no value is an empty one, for the plan and the deploy', async () => {
  const secret = (stringData) => [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' }, stringData }];
  const cluster = await deployed(secret({ token: null }));
  expect(cluster.get('Secret/login').data).toEqual({ token: '' });
  const plans = [
    await cluster.plan(secret({ token: null })),
    await cluster.plan(secret({ token: '' })),
    await cluster.plan(secret({})),
  ];
  expect(plans.map(({ report }) => report.objects.length)).toEqual([0, 0, 1]);
});

test('a kept object that has left the release does not go with its owner in a later deploy', async () => {
  const [base, owner] = [configMap('base', {}), configMap('owner', {})];
  const cluster = await deployed([
    base,
    owner,
    configMap('kept', {}, annotations({ 'helm.sh/resource-policy': 'keep' })),
  ]);
  const ownerReferences = [
    { apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: cluster.get('ConfigMap/owner').metadata.uid },
  ];
  cluster.edit('ConfigMap/kept', { metadata: { ownerReferences } }, 'some-operator');
  await cluster.apply([base, owner]);
  expect((await cluster.apply([base])).stderr).toContain('kept stays in the cluster although its owner is deleted');
  await cluster.advance(5);
  expect(cluster.list('ConfigMap').map(({ metadata }) => metadata.name)).toEqual(['base', 'kept']);
});

test('a suspended step has not passed', async () => {
  const objects = [deployment('web', 'app:1'), step('app:1', { suspend: true })];
  const { code, stderr } = await new Cluster().apply(objects, { flags: ['--timeout', '10s'] });
  expect([code, stderr]).toEqual([1, expect.stringContaining('suspended')]);
});

test('a bare Pod is not blamed for the exits of its earlier images', async () => {
  const pod = (image) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'one' },
    spec: deployment('one', image).spec.template.spec,
  });
  const cluster = await deployed([pod('app:1')]);
  expect((await cluster.apply([pod('app:crash')])).stderr).toMatch(/keeps crashing.*\n {2}restored revision 1/);
  expect(await cluster.apply([pod('app:slow-3')])).toMatchObject({ code: 0 });
});

test('a change that no pod has tried says so', async () => {
  const cluster = await deployed([deployment('web', 'app:1')]);
  await cluster.apply([deployment('web', 'app:2', { spec: { paused: true } })]);
  expect((await cluster.command('status')).stdout).toContain('paused');
  const { output } = await cluster.apply([deployment('web', 'app:3', { spec: { replicas: 0 } })]);
  expect(output).toContain('no pod has run app:3');
});

test('annotations that have no effect are named', async () => {
  const { output } = await new Cluster().apply([
    deployment('web', 'app:1', {
      ...annotations({ 'rollsafe.dev/canry': 'true', 'rollsafe.dev/keep': 'yes' }),
      spec: { template: annotations({ 'rollsafe.dev/canary': 'true' }) },
    }),
    job('migrate', 'app:1', annotations({ 'rollsafe.dev/step': '{"order":1,"att":"before"}' })),
  ]);
  for (const text of ['canry is unknown', 'keep is "yes"', 'canary is on the pod template', 'unknown field "att"'])
    expect(output).toContain(text);
});

test('under a PodDisruptionBudget, a canary pod has its ReplicaSet until it has stopped', async () => {
  const spec = { maxUnavailable: 1, selector: { matchLabels: { app: 'web' } } };
  const budget = { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: { name: 'web' }, spec };
  const staged = annotations({ 'rollsafe.dev/canary': '{"stages":[{"pods":1,"bakeSeconds":1}]}' });
  const canaries = (kind) => cluster.list(kind, 'rollsafe.dev/canary');
  const cluster = await deployed([deployment('web', 'app:1', staged), budget]);
  const run = cluster.apply([deployment('web', 'app:2', staged), budget]);
  await cluster.until(() => canaries('Pod').some(({ metadata }) => metadata.deletionTimestamp));
  expect(canaries('ReplicaSet').map((each) => each.spec.replicas)).toEqual([0]);
  expect(await run).toMatchObject({ code: 0 });
  await cluster.advance(5);
  expect([...canaries('Pod'), ...canaries('ReplicaSet')]).toEqual([]);
});

test('a release beside many small objects of others takes under 3 requests an object', async () => {
  const cluster = new Cluster();
  const many = (name, length) => Array.from({ length }, (_, at) => configMap(`${name}-${at}`, { a: 'b' }));
  for (const object of many('theirs', 500)) cluster.create(object);
  expect((await cluster.apply(many('ours', 100))).code).toBe(0);
  expect(cluster.requests.length).toBeLessThan(300);
});

test('a release beside large objects of others does not download them all', async () => {
  const cluster = new Cluster();
  const many = (name, length, a) => Array.from({ length }, (_, at) => configMap(`${name}-${at}`, { a }));
  for (const object of many('theirs', 400, 'x'.repeat(10_000))) cluster.create(object);
  expect((await cluster.apply(many('ours', 10, 'b'))).code).toBe(0);
  expect(cluster.requests.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThan(2_000_000);
});

describe('plan --live', () => {
  test('shows that an object which was marked by hand stays', async () => {
    const before = [configMap('a', {}), configMap('b', {})];
    const cluster = await deployed(before);
    cluster.edit('ConfigMap/b', annotations({ 'rollsafe.dev/keep': 'true' }));
    for (const options of [{}, { before }])
      expect((await cluster.plan([before[0]], options)).report.objects).toMatchObject([{ action: 'orphan' }]);
  });

  test("leaves out an edit to a hook of Helm's install", async () => {
    const hook = (value) => [configMap('a', { value }, annotations({ 'helm.sh/hook': 'pre-install' }))];
    const cluster = await deployed(hook('first'));
    expect((await cluster.plan(hook('second'))).report).toMatchObject({
      objects: [],
      notes: expect.arrayContaining([expect.stringContaining('hooks')]),
    });
  });

  test("says that a bare Pod's container restarts", async () => {
    const pod = (image) => [
      { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'one' }, spec: { containers: [{ name: 'main', image }] } },
    ];
    const { report } = await (await deployed(pod('app:1'))).plan(pod('app:2'));
    expect([report.verdict, report.summary]).toEqual(['review', expect.stringMatching(/Pod\/default\/one restart$/)]);
  });

  test.each([{}, { updateStrategy: { type: 'OnDelete' } }])(
    'names the edited pod that is replaced, with %j',
    async (spec) => {
      const cluster = await deployed([statefulSet('db', 'app:1', { spec })]);
      cluster.setImage('Pod/db-0', 'app:9');
      const next = [statefulSet('db', spec.updateStrategy ? 'app:2' : 'app:1', { spec })];
      const { report } = await cluster.plan(next);
      expect(report).toMatchObject({
        summary: expect.stringMatching(/1 pod edited by hand is replaced$/),
        rollouts: [],
        replacedPods: [{ workload: 'StatefulSet/default/db', pod: 'db-0' }],
      });
      expect(report.summary).not.toContain('no pod restarts');
      expect((await cluster.apply(next)).stderr).toContain('replaced the pod db-0');
    },
  );

  test.each([
    ['is edited by hand', 'by hand', 'a', false],
    ['is deleted by hand', undefined, 'a', false],
    ['gets by hand the value that the source then gets', 'b', 'b', true],
  ])('agrees with the deploy when config that is hashed at deploy %s', async (_, byHand, next, restarts) => {
    const web = deployment('web', 'app:1', {
      ...annotations({ 'rollsafe.dev/hash-at-deploy': 'ConfigMap/settings' }),
      container: { envFrom: [{ configMapRef: { name: 'settings' } }] },
    });
    const app = (value) => [configMap('settings', { value }), web];
    const cluster = await deployed(app('a'));
    if (byHand) cluster.edit('ConfigMap/settings', { data: { value: byHand } });
    else cluster.remove('ConfigMap/settings');
    const plans = [await cluster.plan(app(next)), await cluster.plan(app(next), { before: app('a') })];
    expect((await cluster.apply(app(next))).code).toBe(0);
    const done = cluster.get('Deployment/web').metadata.generation > 1;
    expect([...plans.map(({ report }) => report.rollouts.length > 0), done]).toEqual([restarts, restarts, restarts]);
  });

  test('agrees with the deploy on a finished Job that is changed before it has expired', async () => {
    const once = (image) => [job('once', image, { spec: { ttlSecondsAfterFinished: 300 } })];
    const cluster = await deployed(once('app:1'));
    expect((await cluster.plan(once('app:2'))).report.verdict).not.toBe('blocked');
    expect((await cluster.apply(once('app:2'))).code).toBe(0);
    expect(cluster.get('Job/once').spec.template.spec.containers[0].image).toBe('app:2');
  });

  test('shows what a named release loses when every object is renamed', async () => {
    const cluster = await deployed([claim('old')]);
    expect((await cluster.plan([claim('new')], { flags: ['--release', 'app'] })).report.verdict).toBe('blocked');
  });

  test('is not unchanged while an object is being deleted', async () => {
    const cluster = await deployed([claim('data')]);
    cluster.edit('PersistentVolumeClaim/data', { metadata: { finalizers: ['example.com/hold'] } });
    cluster.remove('PersistentVolumeClaim/data');
    expect((await cluster.plan([claim('data')])).report.verdict).toBe('review');
  });

  test("is not unchanged while a dead run's canary serves", async () => {
    const web = (image) => deployment('web', image, annotations({ 'rollsafe.dev/canary': 'true' }));
    const cluster = await deployed([web('app:1')]);
    const run = cluster.apply([web('app:2')]);
    await cluster.until(() => cluster.pods('rollsafe.dev/canary').length > 0);
    run.kill();
    expect((await cluster.plan([web('app:1')])).report.verdict).toBe('review');
  });
});
