import { randomBytes } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LAB, rollsafe, run } from './process';

export const kubectl = (...args: string[]) => run('kubectl', args);

/** `kubectl get ... -o json`, parsed. */
export async function get(...args: string[]) {
  return JSON.parse(await kubectl('get', ...args, '-o', 'json'));
}

/** Applies objects with kubectl, server-side. */
export function kubectlApply(objects: unknown[], ...flags: string[]) {
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
  return run('kubectl', ['apply', '--server-side', '-f', '-', ...flags], { input });
}

/** Writes objects to a new manifest file. */
export function manifestFile(objects: unknown[]) {
  const path = join(mkdtempSync(join(tmpdir(), 'rollsafe-test-')), 'objects.yaml');
  writeFileSync(path, objects.map((object) => JSON.stringify(object)).join('\n---\n'));
  return path;
}

/** Deploys objects with `rollsafe apply`, keeping the inventory in `namespace`. */
export function apply(namespace: string, release: string, objects: unknown[], ...flags: string[]) {
  return rollsafe(['apply', manifestFile(objects), '--release', release, '--namespace', namespace, ...flags]);
}

/** Creates a namespace that no other run uses. */
export async function createNamespace(prefix: string) {
  const name = `${prefix}-${randomBytes(3).toString('hex')}`;
  await kubectl('create', 'namespace', name);
  return name;
}

/** Deletes a namespace, and stops its pods without waiting for their drain. */
export async function deleteNamespace(name: string) {
  await kubectl('delete', 'namespace', name, '--ignore-not-found', '--wait=false');
  await kubectl('delete', 'pods', '--all', '--namespace', name, '--grace-period=1', '--wait=false');
}

/** Whether a pod is Ready and not terminating. */
export const serves = ({ metadata, status }) =>
  !metadata.deletionTimestamp && status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');

/** A Service's address, once it leads to all of its Ready pods. A pod is Ready before kube-proxy routes to it. */
export async function serviceAddress(namespace: string, name: string) {
  const { clusterIP, selector } = (await get('service', name, '-n', namespace)).spec;
  const labels = Object.entries(selector).map((label) => label.join('='));
  await until(`the Service ${name} to lead to its pods`, async () => {
    const pods = (await get('pods', '-n', namespace, '-l', labels.join())).items.filter(serves);
    const routed = (await run(LAB, ['endpoints'])).split('\n');
    return pods.length > 0 && pods.every(({ status }) => routed.includes(`${namespace}/${name} ${status.podIP}`));
  });
  return clusterIP;
}

/** Polls until `probe` gives something truthy. A probe that throws is tried again. */
export async function until<T>(what: string, probe: () => T | Promise<T>, seconds = 120) {
  let cause: unknown;
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(500)) {
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
  }
  throw new Error(`gave up waiting for ${what}`, { cause });
}
