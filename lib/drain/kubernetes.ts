/** The one API call that the barrier makes. */
import { readFile } from 'node:fs/promises';
import { get as httpGet, type IncomingMessage } from 'node:http';
import { get as httpsGet } from 'node:https';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import type { DrainSettings } from './settings';

/** The fields of a Deployment that the barrier reads. The API leaves out counts of zero. */
export interface Deployment {
  readonly metadata: { readonly generation: number; readonly deletionTimestamp?: string };
  readonly spec: { readonly replicas?: number };
  readonly status?: {
    readonly observedGeneration?: number;
    readonly replicas?: number;
    readonly updatedReplicas?: number;
    readonly availableReplicas?: number;
  };
}

/** Gives the pod's Deployment, or `undefined` if it has been deleted. Throws when it cannot tell. */
export type DeploymentReader = (signal: AbortSignal) => Promise<Deployment | undefined>;

/** Where the API is, and the folder that holds `token` and `ca.crt` for it. */
export interface ApiAccess {
  readonly url: string;
  readonly credentials: string;
}

/** The access that Kubernetes gives a pod, or `undefined` outside one. */
export function podAccess(env: NodeJS.ProcessEnv): ApiAccess | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = env;
  if (!host) return undefined;
  return {
    url: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    credentials: '/var/run/secrets/kubernetes.io/serviceaccount',
  };
}

/** Reads one Deployment, which takes `get` on it and nothing else. */
export function deploymentReader(api: ApiAccess | undefined, target: DrainSettings['deployment']): DeploymentReader {
  return async (signal) => {
    if (!target) throw new Error('ROLLSAFE_DRAIN_DEPLOYMENT is not set');
    if (!api) throw new Error('KUBERNETES_SERVICE_HOST is not set');
    const response = await get(api, `/apis/apps/v1/namespaces/${target.namespace}/deployments/${target.name}`, signal);
    if (response.statusCode === 200) return (await json(response)) as Deployment;
    response.resume();
    if (response.statusCode === 404) return undefined;
    const denied = response.statusCode === 401 || response.statusCode === 403;
    const fix = denied ? `; the pod's service account needs "get" on the Deployment ${target.name}` : '';
    throw new Error(`HTTP ${response.statusCode}${fix}`);
  };
}

async function get({ url, credentials }: ApiAccess, path: string, signal: AbortSignal): Promise<IncomingMessage> {
  // The kubelet rotates the token, so it is read anew each time.
  const token = await readFile(join(credentials, 'token'), 'utf8');
  const ca = await readFile(join(credentials, 'ca.crt'));
  const headers = { accept: 'application/json', authorization: `Bearer ${token.trim()}` };
  return new Promise((resolve, reject) => {
    (url.startsWith('https:') ? httpsGet : httpGet)(url + path, { ca, headers, signal }, resolve).on('error', reject);
  });
}
