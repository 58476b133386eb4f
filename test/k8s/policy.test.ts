import { App, Stack } from 'aws-cdk-lib';
import { Repository } from 'aws-cdk-lib/aws-ecr';
import { Image, Policy, Release, RollingDeployment, waive, type PolicyProps, type Rule } from '../../lib';
import { newChart, releasedObjects, server, stackWithCluster, webChart } from '../support/constructs';

const hasOwner: Rule = {
  id: 'has-owner',
  severity: 'review',
  fix: 'add the label owner',
  *check({ after }) {
    if (after?.kind === 'Deployment' && !after.metadata.labels?.owner) yield { message: 'it has no owner' };
  },
};

function render(props: PolicyProps, image: string | Image) {
  const { chart } = webChart({ image });
  new Policy(props).applyTo(chart.node.root);
  return () => chart.toJson();
}

test('requireDigests refuses a tag and takes a digest', () => {
  expect(render({ requireDigests: true }, 'team/app:1')).toThrow('run "rollsafe pin team/app:1" [digest-required]');
  expect(render({ requireDigests: true }, `team/app@sha256:${'a'.repeat(64)}`)).not.toThrow();
});

test.each([
  ['ghcr.io/org', 'ghcr.io/org/app:1', true],
  ['ghcr.io/org', 'ghcr.io/org-evil/app:1', false],
  ['ghcr.io', 'ghcr.io.example/app:1', false],
  ['ghcr.io', 'ghcrxio/app:1', false],
  ['docker.io/library', 'nginx:1', true],
  ['docker.io/library', 'team/app:1', false],
  ['*.dkr.ecr.*.amazonaws.com', '111122223333.dkr.ecr.eu-west-1.amazonaws.com/app:1', true],
  ['*.dkr.ecr.*.amazonaws.com', 'example.com/1.dkr.ecr.x.amazonaws.com/app:1', false],
])('allowedRegistries [%s] and %s: %s', (allowed, image, passes) => {
  const check = expect(render({ allowedRegistries: [allowed] }, image));
  if (passes) check.not.toThrow();
  else check.toThrow('[registry-not-allowed]');
});

test("allowedRegistries sees through an ECR repository's tokens", () => {
  const image = Image.fromEcrRepository(new Repository(new Stack(), 'Repository'), '1');
  expect(render({ allowedRegistries: ['*.dkr.ecr.*.amazonaws.com'] }, image)).not.toThrow();
  expect(render({ allowedRegistries: ['ghcr.io'] }, image)).toThrow('[registry-not-allowed]');
});

test.each<[PolicyProps['minAvailable'], number, boolean]>([
  [2, 3, true],
  [3, 3, false],
  ['75%', 4, true],
  ['75%', 3, false],
])('minAvailable %s with %s pods, one of them away: %s', (minAvailable, replicas, passes) => {
  const chart = newChart();
  new RollingDeployment(chart, 'web', { replicas, maxUnavailable: 1, containers: [server()] });
  new Policy({ minAvailable }).applyTo(chart);
  if (passes) expect(() => chart.toJson()).not.toThrow();
  else expect(() => chart.toJson()).toThrow(/keeps 2 of 3 pods.*\[floor-too-low\]/);
});

describe('on a CDK app', () => {
  function appWith(policy: PolicyProps, context = {}) {
    const { app, stack, cluster } = stackWithCluster(new App({ context }));
    const { chart, web } = webChart();
    const release = new Release(stack, 'Release', { name: 'web', cluster, chart });
    new Policy(policy).applyTo(app);
    return { app, stack, web, release };
  }

  test('it holds over releases that were made before it', () => {
    expect(() => appWith({ requireDigests: true }).app.synth()).toThrow('[digest-required]');
  });

  test('rollsafe pin can still synthesize unpinned tags', () => {
    expect(releasedObjects(appWith({ requireDigests: true }, { 'rollsafe:pinning': 'true' }).stack)).toHaveLength(2);
  });

  test('own findings and waivers reach the cloud assembly, for the plan', () => {
    const { app, web } = appWith({ requireDigests: true, rules: [hasOwner] });
    waive(web, 'digest-required', 'built in this pipeline');
    const recorded = app.synth().getStackByName('Stack').findMetadataByType('rollsafe:finding');
    expect(recorded.map(({ data }) => data)).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ rule: 'digest-required', waived: 'built in this pipeline' }),
        expect.objectContaining({ rule: 'has-owner', object: 'Deployment/default/web', fix: 'add the label owner' }),
      ]),
    );
  });
});

test('a rule with no usable id is refused', () => {
  expect(() => new Policy({ rules: [{ ...hasOwner, id: 'Has Owner' }] })).toThrow(/the id "Has Owner"/);
});
