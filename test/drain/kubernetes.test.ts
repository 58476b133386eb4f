import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { deploymentReader, podAccess } from '../../lib/drain/kubernetes';
import { readSettings } from '../../lib/drain/settings';

const credentials = mkdtempSync(join(tmpdir(), 'rollsafe-test-'));
const target = { namespace: 'team', name: 'chat' };
let status: number | undefined;
const standIn = createServer(({ url, headers }, response) => {
  if (status) response.writeHead(status).end(JSON.stringify({ url, authorization: headers.authorization }));
});
const read = (signal = new AbortController().signal) =>
  deploymentReader({ url: `http://127.0.0.1:${(standIn.address() as any).port}`, credentials }, target)(signal);

beforeAll(async () => {
  writeFileSync(join(credentials, 'ca.crt'), '');
  writeFileSync(join(credentials, 'token'), 'first');
  await once(standIn.listen(0, '127.0.0.1'), 'listening');
});
afterAll(() => {
  standIn.close().closeAllConnections();
  rmSync(credentials, { recursive: true });
});

test('a rotated token is picked up', async () => {
  status = 200;
  expect(await read()).toEqual({
    url: '/apis/apps/v1/namespaces/team/deployments/chat',
    authorization: 'Bearer first',
  });
  writeFileSync(join(credentials, 'token'), 'second\n');
  expect(await read()).toMatchObject({ authorization: 'Bearer second' });
});

test('a deleted Deployment is an answer, and a deleted Role is not', async () => {
  status = 404;
  expect(await read()).toBeUndefined();
  status = 403;
  await expect(read()).rejects.toThrow(`HTTP 403; the pod's service account needs "get" on the Deployment chat`);
});

test('an API that hangs is given up on', async () => {
  status = undefined;
  await expect(read(AbortSignal.timeout(50))).rejects.toThrow('aborted');
});

test('an IPv6 cluster gives a valid URL', () => {
  expect(podAccess({ KUBERNETES_SERVICE_HOST: 'fd00::1', KUBERNETES_SERVICE_PORT: '443' })?.url).toBe(
    'https://[fd00::1]:443',
  );
});

test.each([
  ['ROLLSAFE_DRAIN_WINDOW_SECONDS', '2m', 'write a number of seconds'],
  ['ROLLSAFE_DRAIN_SETTLE_SECONDS', '-1', 'write a number of seconds'],
  ['ROLLSAFE_DRAIN_DEPLOYMENT', 'team/chat', 'write a Kubernetes name'],
])('%s=%s fails at start-up, not at SIGTERM', (name, value, fix) => {
  expect(() => readSettings({ [name]: value })).toThrow(`${name} is "${value}"; ${fix}`);
});
