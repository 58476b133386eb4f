/** Waits for rollouts, and fails as soon as one cannot succeed. */
import { Annotation, annotationOf } from '../../model/formats/annotations';
import { idOf, isBuiltIn, valueAt, type KubeObject } from '../../model/kube/object';
import { mapParallel } from '../../model/util/parallel';
import { listed } from '../../model/util/values';
import { driftOf, driftText, matters } from '../decide/drift';
import { withoutTtl } from '../decide/jobs';
import { hasGate } from '../decide/load-balancers';
import { customStateOf } from '../health/custom';
import { fatalFault, statusesOf, type PodFault } from '../health/pod';
import { progressOf, runsPods, type Progress } from '../health/workload';
import { readAll } from '../kube/read-all';
import { createdAt, type Live, type Node, type Pod, type Ref } from '../kube/types';
import { workloadProgress } from '../progress';
import type { Failure } from '../state/record';
import { ageOf, explainLate, overdue } from './deadlines';
import { eventLines, eventsOf, explain } from './explain';
import { observeAll, readWorkload, type Observed } from './observe';
import { DONE, failed, waiting, type PhaseResult } from './result';
import type { Run } from './run';
import { unstick } from './stateful-sets';

/** A pod that is not started by now is worth a look at its events, and another after as long again. */
const MOUNT_SECONDS = 3;
/** A controller that is there says something of a custom object within this time. */
const FIRST_WORD_SECONDS = 5;
/** How long a custom object may reconcile. */
const CUSTOM_SECONDS = 600;

/** Waits for the objects that the operation has changed. */
export function watch(run: Run): Promise<PhaseResult> {
  return watchAll(
    run,
    run.changes.filter(([, change]) => change.watch).map(([, { ref }]) => ref),
  );
}

/** Looks at each object once, and says which ones are still on their way. */
export async function watchAll(run: Run, refs: readonly Ref[]): Promise<PhaseResult> {
  const { phase, finished } = run.operation;
  // Workloads that are done are looked at again, since one may crash while another rolls.
  const givenUp = new Set(finished);
  const open = refs.filter((ref) => !givenUp.has(idOf(ref)));
  const lives = await readAll(run.kube, open);
  // The last look takes nothing from an earlier one.
  const recent = phase === 'verify' ? undefined : run.answers;
  const observed = await observeAll(run.kube, [...lives.values()].filter(runsPods), recent);
  const manifests = phase === 'watch' || phase === 'verify' ? await run.desired() : undefined;

  const waits = await mapParallel(open, async (ref) => {
    const id = idOf(ref);
    const [live, seen] = [lives.get(id), observed.get(id)];
    const interference = live ? interferenceWith(live, manifests?.get(id)) : vanished(ref);
    let result = interference && failed(interference);
    result ??= seen ? await judge(run, seen) : await judgeCustom(run, live as Live);
    if (result.state !== 'failed') return result.state === 'waiting' ? result.waitsFor : undefined;
    run.fail(result.failure);
    finished.push(id);
    return undefined;
  });
  const left = waits.filter((wait) => wait !== undefined);
  return left.length > 0 ? waiting(listed(left)) : DONE;
}

/** Reads the workload and its pods once, and judges them. */
export async function pollWorkload(run: Run, ref: Ref, nodes?: Node[]): Promise<PhaseResult> {
  const seen = await readWorkload(run.kube, ref, nodes);
  return seen ? judge(run, seen) : failed(vanished(ref));
}

/** Why the first of the workloads that is still on its way is not there yet, for an operation that is out of time. */
export async function explainWait(run: Run, refs: readonly Ref[]): Promise<string[]> {
  for (const ref of refs.filter(runsPods)) {
    const seen = await readWorkload(run.kube, ref);
    if (!seen) continue;
    const { late, done } = progressOf(seen, { startedAt: run.operation.startedAt, now: run.kube.now() });
    const [pod] = late;
    // Only the controller's events tell of a pod that a quota or a policy keeps from being created.
    const events = pod || done ? [] : await eventLines(run.kube, seen.maker);
    if (events.length > 0) return events;
    if (!pod) continue;
    const { cause, details } = await explainLate(run, ref, pod, `after ${Math.round(ageOf(run, pod))} s`);
    return [cause, ...details];
  }
  return [];
}

function vanished(ref: Ref): Failure {
  const unknown = ref.kind === 'Job' ? ', so its result is not known' : '';
  return { cause: `${idOf(ref)} was deleted during the rollout${unknown}`, details: [] };
}

/** Pods that turn ready prove nothing if they are no longer those of the manifest. */
function interferenceWith(live: Live, manifest: KubeObject | undefined): Failure | undefined {
  if (!manifest) return undefined;
  const drift = driftOf(live, withoutTtl(manifest)).filter(matters);
  const isPaused = ({ spec }: KubeObject): boolean => valueAt(spec, 'paused') === true;
  const paused = live.kind === 'Deployment' && isPaused(live) && !isPaused(manifest);
  if (!paused && drift.length === 0) return undefined;
  return {
    cause: `${idOf(live)} was ${paused ? 'paused during the deploy' : `changed during the deploy: ${driftText(drift)}`}`,
    details: ['fix: find out who or what did that, and deploy again'],
  };
}

async function judge(run: Run, seen: Observed): Promise<PhaseResult> {
  const id = idOf(seen.workload);
  const { phase, startedAt, changes } = run.operation;
  const isBack = phase === 'settle';
  const edited = !isBack && changes[id]?.action !== 'create' ? changes[id]?.newImages : undefined;
  const progress = progressOf(seen, {
    startedAt,
    now: run.kube.now(),
    edited,
    noun: isBack ? 'previous pod' : undefined,
  });
  const failure =
    (await givenUpFault(run, seen, progress)) ??
    (await podFault(run, seen, progress)) ??
    (await gateFault(run, seen, progress));
  if (failure) return failed(failure);
  await unstick(run, seen);
  run.say(id, progress.text, workloadProgress(seen, progress, run.seconds, isBack));
  if (progress.warning && progress.done) run.warn(`${id}: ${progress.warning}`);
  if (phase === 'watch' && seen.workload.spec.replicas === 0 && edited?.length)
    run.warn(`${id}: it has 0 replicas, so no pod has run ${listed(edited)}`);
  if (progress.done) return DONE;
  const late = await overdue(run, seen, progress);
  return late ? failed(late) : waiting(`${id} (${progress.text})`);
}

async function judgeCustom(run: Run, live: Live): Promise<PhaseResult> {
  const id = idOf(live);
  if (annotationOf(live, Annotation.GATE) === 'none') return DONE;
  const { state, text } = customStateOf(live);
  // A status that names no generation may still be about the spec before this one.
  const isEarly = run.operation.phase !== 'verify' && run.seconds < FIRST_WORD_SECONDS;
  const mayBeStale = state === 'silent' || (state === 'stalled' && !valueAt(live.status, 'observedGeneration'));
  if (isEarly && mayBeStale && (live.status !== undefined || (await run.kube.hasStatus(live))))
    return waiting(`${id} (waiting for its controller)`);
  run.say(id, text);
  if (state === 'current' || state === 'silent') return DONE;
  if (state === 'reconciling' && run.seconds < CUSTOM_SECONDS) return waiting(`${id} (${text})`);
  const fix = `fix: see its status and its controller's log; to deploy it unwatched, annotate it ${Annotation.GATE}: none`;
  const time = state === 'stalled' ? '' : `, after ${CUSTOM_SECONDS} s`;
  return failed({ cause: `${id}: ${text}${time}`, details: [fix, ...(await eventLines(run.kube, live))] });
}

async function givenUpFault(run: Run, { workload }: Observed, progress: Progress): Promise<Failure | undefined> {
  const { failure: reason, late } = progress;
  const [pod] = late;
  if (reason === undefined) return undefined;
  if (!pod) return { cause: `${idOf(workload)} failed: ${reason}`, details: await eventLines(run.kube, workload) };
  const exited = statusesOf(pod).find(({ state, lastState }) => (state?.terminated ?? lastState?.terminated)?.exitCode);
  const exit = exited?.state?.terminated ?? exited?.lastState?.terminated;
  const cause =
    exited && !/deadline/i.test(reason)
      ? `container ${exited.name} failed with exit code ${exit?.exitCode} (${exit?.reason})`
      : reason;
  const fault = fatalFault(pod) ?? { cause, fix: 'see its log', container: (exited ?? statusesOf(pod).at(-1))?.name };
  return explain(run.kube, workload, pod, fault);
}

async function podFault(run: Run, { workload }: Observed, { late, done }: Progress): Promise<Failure | undefined> {
  if (done && workload.kind === 'Job') return undefined;
  const unstarted = late.find(
    (pod) => pod.spec.nodeName && pod.status?.phase === 'Pending' && ageOf(run, pod) > MOUNT_SECONDS,
  );
  for (const pod of late) {
    const events =
      pod === unstarted
        ? await run.recent(`events ${idOf(workload)}`, MOUNT_SECONDS, () => eventsOf(run.kube, pod), pod.metadata.uid)
        : [];
    const fault = fatalFault(pod, events);
    if (!fault || (workload.kind === 'Pod' && isFromEarlierImage(run, pod, fault))) continue;
    // An operator may be about to make the Secret that one of the release's own custom objects asks for.
    const mayArrive = fault.missingConfig && run.changes.some(([, { ref }]) => !isBuiltIn(ref));
    if (!mayArrive) return explain(run.kube, workload, pod, fault);
  }
  return undefined;
}

/** A bare Pod is edited in place, so its status still counts the exits of the images that it had before. */
function isFromEarlierImage(run: Run, pod: Pod, { container }: PodFault): boolean {
  const { state, lastState } = statusesOf(pod).find(({ name }) => name === container) ?? {};
  const exit = state?.terminated ?? lastState?.terminated;
  return Date.parse(exit?.startedAt ?? '') <= run.kube.now() - run.seconds * 1000;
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
