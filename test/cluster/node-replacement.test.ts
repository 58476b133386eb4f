/**
 * A node goes away under load, as in an EKS update. The Lambda, its rights and the DaemonSets come from a synthesized
 * stack. This test stands in for Auto Scaling and EventBridge, and kube-proxy for the load balancer.
 * It powers a node off, so it runs alone.
 */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as cdk from 'aws-cdk-lib';
import { InstanceType } from 'aws-cdk-lib/aws-ec2';
import { Duration } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import { Drain, RoleCluster, RollingDaemonSet } from '../../lib';
import { newChart, resourcesOf } from '../support/constructs';
import { startProxy } from './engine/proxy';
import { pushWebApp } from './support/images';
import { createNamespace, deleteNamespace, get, kubectl, kubectlApply, serviceAddress, until } from './support/kube';
import { startLoad } from './support/load';
import { LAB, ROOT, run } from './support/process';

const IMAGE = 'node-replacement/web:1';
const NODE = 'node3';
const INSTANCE = 'i-0123456789abcdef0';

function synthesize(namespace: string) {
  const stack = new cdk.Stack(new cdk.App(), 'Stack');
  const role = { instanceType: new InstanceType('m7i.large'), minSize: 3, daemonSetDrain: cdk.Duration.seconds(40) };
  const cluster = new RoleCluster(stack, 'Cluster', { roles: { function: role } });
  const chart = newChart({ namespace });
  const readiness = kplus.Probe.fromHttpGet('/', {
    periodSeconds: Duration.seconds(1),
    timeoutSeconds: Duration.seconds(5),
  });
  for (const [name, leaveBeforeNode] of [
    ['leaves', undefined],
    ['stays', false],
  ] as const) {
    new RollingDaemonSet(chart, name, {
      nodeRole: cluster.role('function'),
      leaveBeforeNode,
      drain: Drain.sleep(Duration.seconds(8), { shutdown: Duration.seconds(2) }),
      containers: [{ image: IMAGE, portNumber: 8080, readiness, securityContext: { user: 1000 } }],
    }).exposeViaLoadBalancer(name);
  }
  const ours = (type: string) => resourcesOf(stack, type).find(({ id }) => id.includes('LeavingNodes')).Properties;
  return {
    objects: chart.toJson(),
    lambda: ours('AWS::Lambda::Function'),
    groups: ours('AWS::EKS::AccessEntry').KubernetesGroups,
    rbac: JSON.parse(ours('Custom::AWSCDK-EKS-KubernetesResource').Manifest),
    hook: resourcesOf(stack, 'AWS::AutoScaling::LifecycleHook')[0].Properties,
  };
}

/** Runs the bundled Lambda once, with only the rights of its access entry. */
async function invoke({ lambda, groups }: ReturnType<typeof synthesize>, event: object) {
  const proxy = await startProxy({
    identify: async (token) => (token?.startsWith('Bearer k8s-aws-v1.') ? { user: 'lambda', groups } : undefined),
  });
  const env = {
    ...lambda.Environment.Variables,
    CLUSTER_NAME: 'lab',
    CLUSTER_ENDPOINT: proxy.endpoint,
    CLUSTER_CERTIFICATE_AUTHORITY: proxy.certificateAuthority,
    AWS_REGION: 'eu-west-1',
    AWS_ACCESS_KEY_ID: 'dummy',
    AWS_SECRET_ACCESS_KEY: 'dummy',
  };
  const [file, handler] = lambda.Handler.split('.');
  const script = `require(process.argv[1]).${handler}(JSON.parse(process.argv[2]))`;
  const args = ['-e', script, join(ROOT, 'dist/lambda', file), JSON.stringify(event)];
  return run(process.execPath, args, { env }).finally(proxy.stop);
}

/** Brings the node back as a new one, since a provider id cannot be taken off a Node. */
async function replaceNode() {
  await run(LAB, ['stop', NODE]);
  await kubectl('delete', 'node', NODE);
  await run(LAB, ['start', NODE]);
}

test('a DaemonSet that leaves before its node loses no request, and one that stays loses some', async () => {
  const [namespace] = await Promise.all([createNamespace('node-replacement'), pushWebApp(IMAGE, { startSeconds: 0 })]);
  const stack = synthesize(namespace);
  const podsOnNode = async () => {
    const { items } = await get('pods', '-n', namespace, '--field-selector', `spec.nodeName=${NODE}`);
    return items.map(({ metadata }) => metadata.ownerReferences[0].name).sort();
  };
  try {
    await kubectlApply([...stack.objects, ...stack.rbac]);
    await kubectl(
      'patch',
      'node',
      NODE,
      '-p',
      JSON.stringify({ spec: { providerID: `aws:///eu-west-1a/${INSTANCE}` } }),
    );
    const urls: string[] = [];
    for (const name of ['leaves', 'stays']) {
      await kubectl(
        'wait',
        `daemonset/${name}`,
        '-n',
        namespace,
        '--for=jsonpath={.status.numberReady}=3',
        '--timeout=120s',
      );
      urls.push(`http://${await serviceAddress(namespace, name)}:8080`);
    }

    const elsewhere = { 'detail-type': 'EC2 Spot Instance Interruption Warning', detail: { 'instance-id': 'i-0' } };
    expect(await invoke(stack, elsewhere)).toContain('i-0 is no node of function');
    expect(await podsOnNode()).toEqual(['leaves', 'stays']);

    const loads = urls.map((url) => startLoad(url, 50));
    const detail = { EC2InstanceId: INSTANCE, LifecycleTransition: stack.hook.LifecycleTransition };
    const hookEnds = Date.now() + stack.hook.HeartbeatTimeout * 1000;
    expect(await invoke(stack, { 'detail-type': 'EC2 Instance-terminate Lifecycle Action', detail })).toContain(NODE);
    await kubectl('drain', NODE, '--ignore-daemonsets', '--pod-selector', 'rollsafe.dev/daemonset');
    // Auto Scaling would wait out the whole hook. Cutting the power sooner is only harder.
    const left = async () => !(await podsOnNode()).includes('leaves');
    await until('the pod to leave within the hook', left, (hookEnds - Date.now()) / 1000);
    expect(await podsOnNode()).toEqual(['stays']);
    await run(LAB, ['stop', NODE]);
    await sleep(5000);

    const [leaves, stays] = await Promise.all(loads.map((load) => load.stop()));
    console.info(
      `failed requests: ${leaves.failures.length} of ${leaves.sent} with the option, ` +
        `${stays.failures.length} of ${stays.sent} without`,
    );
    expect(leaves.sent).toBeGreaterThan(500);
    expect(leaves.failures).toEqual([]);
    expect(stays.failures.length).toBeGreaterThan(0);
  } finally {
    await deleteNamespace(namespace);
    await kubectl('delete', 'clusterrole,clusterrolebinding', stack.rbac[0].metadata.name, '--ignore-not-found');
    await replaceNode();
  }
});
