/** When a rollout that has no fatal fault has taken too long. */
import { deadlinesOf, type Deadlines } from '../../model/estimate/waves';
import { idOf, isWorkload, podTemplateOf, type Workload } from '../../model/kube/object';
import { isStep } from '../../model/semantics/hooks';
import { hasGate } from '../decide/load-balancers';
import { PULL_SECONDS } from '../decide/pull-pods';
import { secondsStalled } from '../decide/transitions';
import { deadNodeFailure, isFrozen } from '../health/dead-nodes';
import { fatalFault, isBeingSupplied, isOutlivingRestart, lateFault } from '../health/pod';
import type { Progress } from '../health/workload';
import { createdAt, isConditionTrue, type Pod, type Ref } from '../kube/types';
import type { Failure } from '../state/record';
import { eventLines, eventsOf, explain } from './explain';
import type { Observed } from './observe';
import type { Run } from './run';

/** How long a Job with no deadline of its own may run. */
const JOB_SECONDS = 1800;
const JOB_SLACK_SECONDS = 30;
/** A controller that could replace a pod would have done so by now. */
const IDLE_SECONDS = 10;

/** The failure of a workload that is past its deadline. */
export async function overdue(run: Run, seen: Observed, progress: Progress): Promise<Failure | undefined> {
  const { workload, maker, pods } = seen;
  const id = idOf(workload);
  const times = { startedAt: run.operation.startedAt, now: run.kube.now() };
  // Such a pod either outlives its restart or crashes again, which is fatal.
  if (progress.late.some((pod) => isConditionTrue(pod, 'Ready') && isOutlivingRestart(pod, times)))
    delete run.operation.progress[id];
  const stalled = secondsStalled(run.operation, id, progress.mark, times.now);
  const { startSeconds, waveSeconds } = deadlines(seen, progress);
  const alive = ({ spec }: Pod): boolean => !progress.deadNodes.includes(spec.nodeName ?? '');
  const stopping = pods.filter((pod) => pod.metadata.deletionTimestamp && alive(pod));
  const late = progress.late.filter(alive);

  const idle = late.length + stopping.length === 0 && stalled > IDLE_SECONDS;
  const blamesNodes = isWorkload(workload) && idle && (stalled > waveSeconds || isFrozen(seen, workload));
  const dead = blamesNodes ? deadNodeFailure(seen, run.kube.now()) : undefined;
  const stuck = late.find((pod) => Math.min(ageOf(run, pod), stalled) > startSeconds && !isConditionTrue(pod, 'Ready'));
  if (dead || (!stuck && stalled <= waveSeconds)) return dead;

  const time = `after ${Math.round(stalled)} s with no progress (${progress.text})`;
  const pod = stuck ?? late[0] ?? stopping[0];
  if (pod && stalled < PULL_SECONDS && isBeingSupplied(pod, await eventsOf(run.kube, pod))) return undefined;
  if (pod) return explainLate(run, workload, pod, time);
  const blocking = workload.kind === 'StatefulSet' && pods.find((each) => !isConditionTrue(each, 'Ready'));
  if (blocking) {
    return explain(run.kube, workload, blocking, {
      ...lateFault(blocking),
      cause: `an old pod is not ready, and a StatefulSet replaces no pod until it is, ${time}`,
      fix: 'wait if it is recovering its data; if the change is what mends it, delete it while the deploy waits',
    });
  }
  const fix = 'fix: see its events for a quota, a policy or a missing service account';
  return {
    cause: `${id}: its pods are not being created, ${time}`,
    details: [fix, ...(await eventLines(run.kube, maker))],
  };
}

/** The report of a pod that is not available in time. */
export async function explainLate(run: Run, workload: Ref, pod: Pod, time: string): Promise<Failure> {
  const fault = fatalFault(pod, await eventsOf(run.kube, pod)) ?? lateFault(pod);
  return explain(run.kube, workload, pod, { ...fault, cause: `${fault.cause}, ${time}` });
}

/** A wave takes as long as the old pods' drain, which only they can tell. */
function deadlines({ workload, pods }: Observed, { desired, fresh }: Progress): Omit<Deadlines, 'totalSeconds'> {
  if (workload.kind === 'Job' || isStep(workload)) {
    const seconds = Number(workload.spec.activeDeadlineSeconds ?? JOB_SECONDS) + JOB_SLACK_SECONDS;
    return { startSeconds: seconds, waveSeconds: seconds };
  }
  // A bare Pod and a ReplicaSet start as a Deployment's pods do.
  const asDeployment = { ...workload, kind: 'Deployment', spec: { template: podTemplateOf(workload) } };
  const current = (isWorkload(workload) ? workload : asDeployment) as Workload;
  const template = pods.find((pod) => !fresh.includes(pod)) ?? current.spec.template;
  return deadlinesOf(
    current,
    { pods: desired, loadBalanced: fresh.some(hasGate) },
    { ...current, spec: { ...current.spec, template } },
  );
}

/** The seconds since the pod was created. */
export function ageOf(run: Run, pod: Pod): number {
  return (run.kube.now() - createdAt(pod)) / 1000;
}
