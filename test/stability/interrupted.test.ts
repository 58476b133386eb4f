/**
 * Each line of stored/interrupted-1.jsonl is what the engine of the first release left in the in-memory cluster, when
 * its second deploy was killed in a phase. The first deploy had `app:1`, and ConfigMaps `settings` and `dropped`.
 * interrupted-2.jsonl has the same from the second release, with a canary, in phases that only format 2 has.
 */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Cluster, configMap, deployment, type Obj } from '../support/api-server';

const lines = [1, 2].flatMap((format) =>
  readFileSync(join(__dirname, `stored/interrupted-${format}.jsonl`), 'utf8')
    .trim()
    .split('\n'),
);
const OF_FORMAT_2 = ['canary', 'repair', 'retire', 'verify'];
const SAMPLES = Object.fromEntries(lines.map((line) => JSON.parse(line)).map((sample) => [sample.phase, sample]));

async function interruptedIn(phase: string) {
  const { time, objects, manifests } = SAMPLES[phase];
  const cluster = new Cluster();
  cluster.clock.now = time;
  for (const object of objects) cluster.store.put({ ...object, status: object.spec && { phase: 'Pending' } });
  await cluster.advance(20);
  expect((await cluster.status()).report).toMatchObject({ state: 'interrupted', phase });
  return { cluster, manifests };
}

function stateOf(cluster: Cluster) {
  const namesOf = (objects: Obj[]) => objects.map(({ metadata }) => metadata.name).sort();
  return {
    images: cluster.pods('app=web').map(({ spec }) => spec.containers[0].image),
    configMaps: namesOf(cluster.list('ConfigMap')),
    settings: cluster.get('ConfigMap/settings').data.value,
    service: cluster.get('Service/web').spec.type,
    pullPods: namesOf(cluster.pods('rollsafe.dev/pull-for')),
  };
}

const FIRST = {
  images: ['app:1', 'app:1'],
  configMaps: ['dropped', 'settings'],
  settings: 'first',
  service: 'ClusterIP',
  pullPods: [],
};
const SECOND = {
  images: ['app:2', 'app:2'],
  configMaps: ['added', 'settings'],
  settings: 'second',
  service: 'NodePort',
  pullPods: [],
};

test.each(['pull', 'apply', 'watch', 'steps', 'prune', ...OF_FORMAT_2])(
  'a deploy killed in "%s" is finished',
  async (phase) => {
    const { cluster, manifests } = await interruptedIn(phase);
    expect(await cluster.apply(manifests)).toMatchObject({ code: 0 });
    expect(stateOf(cluster)).toEqual(SECOND);
    expect((await cluster.status()).report).toMatchObject({ state: 'healthy', revision: 2 });
  },
);

test.each(['pull', 'apply', 'watch', 'steps', 'revert', 'settle', 'clean', ...OF_FORMAT_2])(
  'a deploy killed in "%s" is restored',
  async (phase) => {
    const { cluster } = await interruptedIn(phase);
    const hadClaim = Boolean(cluster.get('PersistentVolumeClaim/data'));
    expect(await cluster.rollback()).toMatchObject({ code: 0 });
    expect(stateOf(cluster)).toEqual(FIRST);
    expect(Boolean(cluster.get('PersistentVolumeClaim/data'))).toBe(hadClaim);
    expect((await cluster.status()).report.state).toBe('healthy');
  },
);

test('another deploy follows one that was killed during its restore', async () => {
  const { cluster } = await interruptedIn('revert');
  expect(await cluster.apply([deployment('web', 'app:3'), configMap('settings', { value: 'third' })])).toMatchObject({
    code: 0,
  });
  expect(cluster.pods('app=web').map(({ spec }) => spec.containers[0].image)).toEqual(['app:3', 'app:3']);
});
