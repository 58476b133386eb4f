/** Waits for rollouts, and fails as soon as one cannot succeed. */
import { idOf, isBuiltIn, type Workload } from '../../model/object';
import { deadlinesOf } from '../../model/pace';
import { listed } from '../../model/values';
import { hasGate } from '../decide/load-balancers';
import { fatalFault, lateFault, statusesOf } from '../decide/pod-health';
import { jobFailure, progressOf, type Progress } from '../decide/rollout-health';
import { secondsStalled } from '../decide/transitions';
import { mapParallel } from '../kube/parallel';
import { createdAt, holds, type Node, type Pod, type Ref } from '../kube/types';
import type { Failure } from '../state/record';
import { eventLines, explain, observe, warningsOf, type Observed } from './observe';
import type { Run } from './run';

/** How long a Job with no deadline of its own may run. */
const JOB_SECONDS = 1800;
const JOB_SLACK_SECONDS = 30;
/** A pod that is not started by now is worth a look at its events. */
const MOUNT_SECONDS = 3;

/** Waits for the workloads that the operation has changed. */
export function watch(run: Run): Promise<string | void> {
  return watchAll(
    run,
    run.changes.filter(([, change]) => change.watch).map(([, { ref }]) => ref),
  );
}

/** Looks at each workload once, and says which ones are still on their way. */
export async function watchAll(run: Run, refs: readonly Ref[]): Promise<string | void> {
  // Workloads that are done are looked at again, since one may crash while another rolls.
  const open = refs.filter((ref) => !run.operation.stepsDone.includes(idOf(ref)));
  if (open.length === 0) return;
  const nodes = await run.nodes();
  const waits = await mapParallel(open, async (ref) => {
    const verdict = await look(run, ref, nodes);
    if (typeof verdict !== 'object') return verdict;
    run.fail(verdict);
    run.operation.stepsDone.push(idOf(ref));
    return undefined;
  });
  const waiting = waits.filter((wait) => wait !== undefined);
  if (waiting.length > 0) return listed(waiting);
}

/** Gives the workload's failure, what it waits for, or nothing when it is done. */
export async function look(run: Run, ref: Ref, nodes: Node[] | undefined): Promise<Failure | string | undefined> {
  const id = idOf(ref);
  const seen = await observe(run.kube, ref, nodes);
  if (!seen) {
    // A Job may have removed itself on finishing.
    return ref.kind === 'Job' ? undefined : { cause: `${id} was deleted during the rollout`, details: [] };
  }
  const progress = progressOf(seen, { startedAt: run.operation.startedAt, now: run.kube.now() });
  const failure =
    (await jobFault(run, seen, progress)) ??
    (await podFault(run, seen, progress)) ??
    (await gateFault(run, seen, progress));
  if (failure) return failure;
  run.say(id, progress.text);
  if (progress.done) return void (progress.warning && run.warn(`${id}: ${progress.warning}`));
  return (await overdue(run, seen, progress)) ?? `${id} (${progress.text})`;
}

async function jobFault(run: Run, { workload }: Observed, { late: [pod] }: Progress): Promise<Failure | undefined> {
  const reason = workload.kind === 'Job' ? jobFailure(workload) : undefined;
  if (reason === undefined) return undefined;
  if (!pod) return { cause: `${idOf(workload)} failed: ${reason}`, details: await eventLines(run.kube, workload) };
  const failed = statusesOf(pod).find(({ state, lastState }) => (state?.terminated ?? lastState?.terminated)?.exitCode);
  const exit = failed?.state?.terminated ?? failed?.lastState?.terminated;
  const cause =
    failed && !/deadline/i.test(reason)
      ? `container ${failed.name} failed with exit code ${exit?.exitCode} (${exit?.reason})`
      : reason;
  const fault = fatalFault(pod) ?? { cause, fix: 'see its log', container: (failed ?? statusesOf(pod).at(-1))?.name };
  return explain(run.kube, workload, pod, fault);
}

async function podFault(run: Run, { workload }: Observed, { late, done }: Progress): Promise<Failure | undefined> {
  if (done && workload.kind === 'Job') return undefined;
  const unstarted = late.find(
    (pod) => pod.spec.nodeName && pod.status?.phase === 'Pending' && ageOf(run, pod) > MOUNT_SECONDS,
  );
  // An operator may be about to make the Secret that one of the release's own custom objects asks for.
  const mayArrive = run.changes.some(([, { ref }]) => !isBuiltIn(ref));
  for (const pod of late) {
    const fault = fatalFault(pod, pod === unstarted ? await warningsOf(run.kube, pod) : []);
    if (fault && !(fault.missingConfig && mayArrive)) return explain(run.kube, workload, pod, fault);
  }
  return undefined;
}

async function gateFault(run: Run, { workload }: Observed, { fresh }: Progress): Promise<Failure | undefined> {
  const { gated, phase, startedAt } = run.operation;
  const pod =
    phase === 'watch' && gated.includes(idOf(workload))
      ? fresh.find((each) => createdAt(each) >= startedAt - 1000 && !hasGate(each))
      : undefined;
  if (!pod) return undefined;
  return explain(run.kube, workload, pod, {
    cause: 'a new pod has no readiness gate, so old pods would stop before the load balancer uses it',
    fix: "check that the AWS Load Balancer Controller's pod webhook is running, and deploy again",
  });
}

async function overdue(
  run: Run,
  { workload, maker, pods }: Observed,
  progress: Progress,
): Promise<Failure | undefined> {
  const id = idOf(workload);
  const stalled = secondsStalled(run.operation, id, progress.mark, run.kube.now());
  const jobSeconds = Number(workload.spec.activeDeadlineSeconds ?? JOB_SECONDS) + JOB_SLACK_SECONDS;
  const { startSeconds, waveSeconds } =
    workload.kind === 'Job'
      ? { startSeconds: jobSeconds, waveSeconds: jobSeconds }
      : deadlinesOf(workload as Workload, { pods: progress.desired, loadBalanced: progress.fresh.some(hasGate) });

  const stuck = progress.late.find(
    (pod) =>
      stalled > waveSeconds || (ageOf(run, pod) > startSeconds && stalled > startSeconds && !holds(pod, 'Ready')),
  );
  const dead = progress.deadNodes.filter((node) => !stuck || stuck.spec.nodeName === node);
  if (!stuck && stalled <= waveSeconds) return undefined;
  const time = `after ${Math.round(stalled)} s with no progress (${progress.text})`;
  if (dead.length > 0) {
    return {
      cause: `${id}: node ${listed(dead)} is not ready and holds the rollout up, ${time}`,
      details: [`fix: repair the node, or remove it with "kubectl delete node ${dead[0]}", and deploy again`],
    };
  }
  const pod = stuck ?? pods.find(({ metadata }) => metadata.deletionTimestamp);
  if (pod) {
    const fault = fatalFault(pod, await warningsOf(run.kube, pod)) ?? lateFault(pod);
    return explain(run.kube, workload, pod, { ...fault, cause: `${fault.cause}, ${time}` });
  }
  const details = [
    'fix: see its events for a quota, a policy or a missing service account',
    ...(await eventLines(run.kube, maker)),
  ];
  return { cause: `${id}: its pods are not being created, ${time}`, details };
}

function ageOf(run: Run, pod: Pod): number {
  return (run.kube.now() - createdAt(pod)) / 1000;
}
