/** How far the pods of an object have come. Each kind has a file of its own. */
import { isBuiltIn } from '../../model/kube/object';
import { isConditionTrue, type Controller, type Live, type Ref } from '../kube/types';
import { barePodProgress } from './bare-pod';
import { daemonSetProgress } from './daemon-set';
import { deploymentProgress } from './deployment';
import { jobProgress } from './job';
import type { Observation } from './observation';
import type { Progress, Times } from './progress';
import { replicaSetProgress } from './replica-set';
import { statefulSetProgress } from './stateful-set';

export type { Progress, Times } from './progress';

const JUDGES = new Map<string, (observation: Observation, times: Times) => Progress>([
  ['DaemonSet', daemonSetProgress],
  ['Deployment', deploymentProgress],
  ['Job', jobProgress],
  ['Pod', barePodProgress],
  ['ReplicaSet', replicaSetProgress],
  ['StatefulSet', statefulSetProgress],
]);

/** Whether {@link progressOf} can judge the object. */
export function runsPods(ref: Ref): boolean {
  return JUDGES.has(ref.kind) && isBuiltIn(ref);
}

/** Judges an object that runs pods. */
export function progressOf(observation: Observation, times: Times): Progress {
  const judge = JUDGES.get(observation.workload.kind);
  if (!judge) throw new Error(`a ${observation.workload.kind} runs no pods`);
  return judge(observation, times);
}

/** Whether an object that runs pods has fewer ready than it should, by its own status. */
export function isShortOfPods(live: Live): boolean {
  if (!runsPods(live)) return false;
  const { kind, spec, status } = live as Controller;
  if (kind === 'Pod') return !isConditionTrue(live as Controller, 'Ready');
  const wanted = Math.max(status?.desiredNumberScheduled ?? spec.replicas ?? 0, status?.replicas ?? 0);
  return (status?.numberReady ?? status?.readyReplicas ?? 0) < wanted;
}
