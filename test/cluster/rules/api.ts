// Talks to the API server through `kubectl proxy`: hundreds of kubectl runs would take minutes.
import { once } from 'node:events';
import { get, type ClientRequest } from 'node:http';
import { createInterface } from 'node:readline';
import { until } from '../support/kube';
import { start } from '../support/process';

const CLUSTER_SCOPED = /^(Cluster.*|CSIDriver|CustomResourceDefinition|PersistentVolume|.*Class)$/;

export async function connect(namespace: string) {
  const proxy = start('kubectl', ['proxy', '--port=0']);
  const address = await until('kubectl proxy', () => /127\.0\.0\.1:\d+/.exec(proxy.printed.stdout)?.[0]);

  const watches: ClientRequest[] = [];

  const collection = ({ apiVersion, kind }) => {
    const plural = `${kind.toLowerCase().replace(/y$/, 'ie').replace(/ss$/, 'sse')}s`;
    const scope = CLUSTER_SCOPED.test(kind) ? '' : `/namespaces/${namespace}`;
    return `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}${scope}/${plural}`;
  };
  const pathOf = (object) => `${collection(object)}/${object.metadata.name}`;

  async function call(method: string, path: string, type?: string, body?: unknown) {
    const headers = type ? { 'content-type': `application/${type}` } : undefined;
    const response = await fetch(`http://${address}${path}`, { method, headers, body: JSON.stringify(body) });
    return { ok: response.ok, body: (await response.json()) as any };
  }

  return {
    /** A server-side apply with strict validation, as the deploy engine does it. */
    apply: (object, dryRun = false) =>
      call(
        'PATCH',
        `${pathOf(object)}?fieldManager=test&force=true&fieldValidation=Strict${dryRun ? '&dryRun=All' : ''}`,
        'apply-patch+yaml',
        object,
      ),
    merge: (object, patch) => call('PATCH', pathOf(object), 'merge-patch+json', patch),
    get: async (object) => (await call('GET', pathOf(object))).body,
    list: async (apiVersion: string, kind: string) => (await call('GET', collection({ apiVersion, kind }))).body.items,
    remove: (object) => call('DELETE', `${pathOf(object)}?propagationPolicy=Background`),
    /** Calls back with each event on the namespace's pods, until the connection is closed. */
    async watchPods(onEvent: (type: string, pod: any) => void) {
      // Asking for the very latest state instead times out on an etcd that does not report its progress.
      const request = get(
        `http://${address}${collection({ apiVersion: 'v1', kind: 'Pod' })}?watch=true&resourceVersion=0`,
      );
      const [response] = await once(request, 'response');
      watches.push(request);
      createInterface(response)
        .on('error', () => undefined)
        .on('line', (line) => {
          const { type, object } = JSON.parse(line);
          if (type === 'ERROR') throw new Error(`the watch on pods failed: ${object.message}`);
          onEvent(type, object);
        });
    },
    async close() {
      for (const watch of watches) watch.destroy();
      proxy.child.kill();
      await proxy.done;
    },
  };
}

export type Api = Awaited<ReturnType<typeof connect>>;

/** Runs `work` on every item, a few at a time. */
export async function inParallel<T>(items: T[], width: number, work: (item: T) => Promise<unknown>) {
  const queue = [...items];
  const worker = async () => {
    while (queue.length > 0) await work(queue.shift()!);
  };
  await Promise.all(Array.from({ length: width }, worker));
}
