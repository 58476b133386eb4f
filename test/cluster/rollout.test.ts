/** The main job: an image change from rollsafe's constructs, deployed under load. */
import { Duration } from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import { Drain, NodeRole, RollingDaemonSet, RollingDeployment } from '../../lib';
import { newChart, releasedObjects } from '../support/constructs';
import { exampleStack } from '../support/example';
import { pushWebApp } from './support/images';
import { apply, createNamespace, deleteNamespace, get, kubectlApply, serviceAddress, until } from './support/kube';
import { request, startLoad } from './support/load';

const V1 = 'rollout/web:1';
const V2 = 'rollout/web:2';
const CRASHING = 'rollout/web:crashing';
const namespaces: string[] = [];

beforeAll(() => Promise.all([pushWebApp(V1), pushWebApp(V2), pushWebApp(CRASHING, { crash: true })]));
afterAll(() => Promise.all(namespaces.map(deleteNamespace)));

function manifests(kind: string, namespace: string, port: number, image: string, safeguards: boolean) {
  const chart = newChart({ namespace });
  const container = {
    image,
    portNumber: port,
    envVariables: { PORT: kplus.EnvValue.fromValue(String(port)) },
    securityContext: { user: 1000 },
  };
  const readiness = kplus.Probe.fromHttpGet('/', {
    periodSeconds: Duration.seconds(1),
    timeoutSeconds: Duration.seconds(5),
  });
  const props = {
    nodeRole: NodeRole.fromAttributes({ name: 'function', minSize: 3 }),
    minReady: Duration.seconds(safeguards ? 3 : 0),
    drain: Drain.sleep(Duration.seconds(safeguards ? 5 : 0)),
    containers: [safeguards ? { ...container, readiness } : container],
    waive: safeguards ? undefined : { 'no-readiness-probe': 'the control', 'no-drain': 'the control' },
  };
  const workload =
    kind === 'DaemonSet'
      ? new RollingDaemonSet(chart, 'web', { ...props, hostNetwork: true })
      : new RollingDeployment(chart, 'web', { ...props, replicas: 3 });
  workload.exposeViaService({ ports: [{ port: 80, targetPort: port }] });
  return chart.toJson();
}

/** Deploys the first image, then another under 100 new connections a second. */
async function changeImage(kind: string, port: number, image: string, safeguards: boolean) {
  const namespace = await createNamespace('rollout');
  namespaces.push(namespace);
  const deploy = (version: string) => apply(namespace, 'web', manifests(kind, namespace, port, version, safeguards));
  expect(await deploy(V1)).toMatchObject({ code: 0 });
  const url = `http://${await serviceAddress(namespace, 'web')}`;
  const allAnswer = async (version: string) => {
    const answers = await Promise.all(Array.from({ length: 30 }, () => request(url, 2)));
    return answers.every((answer) => answer === version);
  };
  await until('the first pods', () => allAnswer(V1));

  const load = startLoad(url);
  const result = await deploy(image);
  await until('the old pods to be gone', async () => {
    const { items } = await get('pods', '-n', namespace);
    return items.length === 3 && allAnswer(result.code === 0 ? image : V1);
  });
  const traffic = await load.stop();
  console.info(
    `${kind} to ${image}, safeguards ${safeguards}: ${traffic.failures.length} of ${traffic.sent} requests failed`,
  );
  return { ...traffic, result, workload: await get(kind, 'web', '-n', namespace) };
}

test("every object of the example passes the API server's strict validation", async () => {
  const objects = releasedObjects(exampleStack().stack);
  const accepted = await kubectlApply(objects, '--dry-run=server', '--validate=strict', '--output=name');
  expect(accepted.trim().split('\n')).toHaveLength(objects.length);
});

// One at a time: five loads at once overwhelm two cores, and then every test loses requests.
const KINDS = [
  { kind: 'DaemonSet', port: 8100 },
  { kind: 'Deployment', port: 8110 },
];

test.each(KINDS)('a $kind changes image and loses no request', async ({ kind, port }) => {
  const { result, failures, answers, sent } = await changeImage(kind, port, V2, true);
  expect(result).toMatchObject({ code: 0 });
  expect(failures).toEqual([]);
  expect([...answers].sort()).toEqual([V1, V2]);
  expect(sent).toBeGreaterThan(1000);
});

test.each(KINDS)('a $kind loses requests without the safeguards', async ({ kind, port }) => {
  const { result, failures } = await changeImage(kind, port + 1, V2, false);
  expect(result).toMatchObject({ code: 0 });
  expect(failures.length).toBeGreaterThan(0);
});

test('a crashing image fails the apply, and the old one is back', async () => {
  const { result, failures, workload } = await changeImage('DaemonSet', 8120, CRASHING, true);
  expect(result).toMatchObject({ code: 1, output: expect.stringContaining('cannot open the database') });
  expect(workload.spec.template.spec.containers[0].image).toBe(V1);
  expect(workload.status).toMatchObject({ numberReady: 3, updatedNumberScheduled: 3 });
  expect(failures).toEqual([]);
});
