/** A StatefulSet never replaces a pod that is not ready, even with one that would be: kubernetes/kubernetes#67250. */
import { isRestoring } from '../decide/transitions';
import { fatalFault } from '../health/pod';
import { isConditionTrue, type Pod } from '../kube/types';
import type { Observed } from './observe';
import type { Run } from './run';

/** Deletes the broken pods of other revisions that hold a StatefulSet's rollout up. */
export async function unstick(run: Run, { workload, pods, revision }: Observed): Promise<void> {
  const { kind, metadata, spec, status } = workload;
  if (kind !== 'StatefulSet' || status?.observedGeneration !== metadata.generation) return;
  if (spec.updateStrategy?.type === 'OnDelete') return;
  const partition = spec.updateStrategy?.rollingUpdate?.partition ?? 0;
  const isDue = ({ metadata: { name, labels, deletionTimestamp } }: Pod): boolean =>
    labels?.['controller-revision-hash'] !== revision &&
    !deletionTimestamp &&
    Number(name.split('-').at(-1)) >= partition;
  // Going forward, a pod of the revision that last worked may only be slow, and recovering its data.
  const goesBack = isRestoring(run.operation) || run.operation.request.forced;
  const hasWorked = ({ metadata: { labels } }: Pod): boolean =>
    labels?.['controller-revision-hash'] === status?.currentRevision;
  const stuck = pods.filter(
    (pod) => isDue(pod) && !isConditionTrue(pod, 'Ready') && (goesBack || !hasWorked(pod) || fatalFault(pod)),
  );
  for (const pod of stuck) await run.kube.delete(pod);
}
