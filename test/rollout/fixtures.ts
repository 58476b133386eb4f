/** Objects as an API server would return them. Times are seconds after the start of the rollout. */
export const START = Date.parse('2026-01-01T00:00:00Z');
export const at = (seconds: number) => new Date(START + seconds * 1000).toISOString();

export function node(
  name: string,
  { ready = true, created = -1000, since = -1000, labels = {}, taints = [] as object[] } = {},
): any {
  const conditions = [{ type: 'Ready', status: ready ? 'True' : 'Unknown', lastTransitionTime: at(since) }];
  return {
    kind: 'Node',
    metadata: { name, labels, creationTimestamp: at(created) },
    spec: { taints },
    status: { conditions },
  };
}

export function pod(
  nodeName: string,
  revision: string,
  { ready = true, readySince = 0, deleted = false, status = {}, spec = {} } = {},
): any {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: `${revision}-${nodeName}`,
      labels: { 'controller-revision-hash': revision, 'pod-template-hash': revision },
      creationTimestamp: at(0),
      deletionTimestamp: deleted ? at(1) : undefined,
    },
    spec: { nodeName, containers: [{ name: 'app', image: 'team/app:2', readinessProbe: {} }], ...spec },
    status: {
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: at(readySince) }],
      ...status,
    },
  };
}

export function workload(kind: string, { spec = {}, status = {}, annotations = {} } = {}): any {
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name: 'web', namespace: 'default', generation: 2, annotations },
    spec: { template: { spec: { containers: [{ name: 'app', image: 'team/app:2' }] } }, ...spec },
    status: { observedGeneration: 2, ...status },
  };
}

export function object(kind: string, name: string, rest: any = {}): any {
  return { apiVersion: 'v1', kind, ...rest, metadata: { name, namespace: 'default', ...rest.metadata } };
}
