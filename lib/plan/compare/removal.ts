/** What really happens to an object or a resource that the input no longer has. */
import type { Snapshot } from '../../input/input';
import { isRetained, type ManifestResource } from '../../input/manifest-resources';
import type { Stack } from '../../input/stack';
import { isBuiltIn, namespaceOf, type KubeObject } from '../../model/kube/object';
import { whyKept, type Deployer } from '../../model/semantics/retention';

/** Why an object stays in the cluster. */
export interface Left {
  /** Whether the author asked for that, or another finding covers it. */
  readonly expected: boolean;
  readonly reason: string;
}

/** The kinds that `kubectl apply --prune` looks at unless told otherwise, and CDK's handler does not tell it. */
const PRUNED_KINDS = new Set(
  `ConfigMap CronJob DaemonSet Deployment Endpoints Ingress Job Namespace PersistentVolume PersistentVolumeClaim Pod
  ReplicaSet ReplicationController Secret Service StatefulSet`.split(/\s+/),
);

/** Why an object with a keep annotation stays. */
export const MARKED: Left = { expected: true, reason: 'it is marked to be kept' };

/** Who deploys an object that these resources hold. Any `KubernetesManifest` among them prunes it. */
export function deployerOf(holders: readonly ManifestResource[]): Deployer {
  return holders.every(({ release }) => release) ? 'rollsafe' : 'cdk';
}

/** Why an object of plain manifests stays when they drop it, or `undefined` if it is deleted. */
export function whyManifestLeft(object: KubeObject): Left | undefined {
  return whyKept(object) ? MARKED : undefined;
}

/** Why an object stays when its holder lets go of it, or `undefined` if the holder deletes it. */
export function whyLeft(
  object: KubeObject,
  holder: ManifestResource,
  after: Snapshot,
  cluster: string,
): Left | undefined {
  if (isLeftDeployed(holder.stack, after)) return { expected: true, reason: 'its stack stays deployed' };
  const next = after.holders.get(holder.id);
  if (whyKept(object, deployerOf([holder]), next ? 'dropped' : 'deleted')) return MARKED;
  if (!next) return holder.retained ? { expected: false, reason: `${holder.name} is retained` } : undefined;
  const reason = holder.release ? undefined : whyNotPruned(object, holder, next, cluster);
  return reason === undefined ? undefined : { expected: false, reason };
}

/** Whether a stack is missing from the input and still stays: `cdk deploy` deletes only nested stacks. */
export function isLeftDeployed({ key, parent }: Stack, after: Snapshot): boolean {
  if (after.stacks.has(key) || after.stacks.size === 0) return false;
  if (!parent) return true;
  const resource = parent.stack.template.Resources[parent.logicalId];
  return (resource !== undefined && isRetained(resource)) || isLeftDeployed(parent.stack, after);
}

function whyNotPruned(
  object: KubeObject,
  holder: ManifestResource,
  next: ManifestResource,
  cluster: string,
): string | undefined {
  if (next.cluster !== cluster) return `${holder.name} now deploys to another cluster`;
  if (!holder.pruneLabel || !next.pruneLabel) return `${holder.name} has pruning off`;
  if (holder.pruneLabel !== next.pruneLabel) return `${holder.name} has a new prune label`;
  if (!PRUNED_KINDS.has(object.kind) || !isBuiltIn(object)) return `CDK's handler does not prune a ${object.kind}`;
  const namespace = namespaceOf(object);
  const visited = namespace === undefined || namespacesOf(next).has(namespace);
  return visited ? undefined : `CDK's handler prunes only in namespaces where the manifest still has objects`;
}

function namespacesOf({ objects }: ManifestResource): Set<string | undefined> {
  return new Set([...objects.values()].map(namespaceOf));
}
