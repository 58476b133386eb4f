/** Pulls new images before any old pod stops. */
import { withShortDigests } from '../../model/kube/image';
import { idOf, isWorkload, podTemplateOf, type KubeObject, type PodSpec } from '../../model/kube/object';
import { suits } from '../../model/semantics/placement';
import { messageOf } from '../../model/util/errors';
import { hashOf } from '../../model/util/hash';
import { mapParallel } from '../../model/util/parallel';
import { count } from '../../model/util/text';
import { listed } from '../../model/util/values';
import { oneLine } from '../decide/messages';
import { hasPulled, imagesOf, PULL_SECONDS, pullNodes, pullPod, samePlacement } from '../decide/pull-pods';
import { deadNodeFailure, isFrozen } from '../health/dead-nodes';
import { isUp } from '../health/node';
import { isLeaving, lateFault, pullFault, statusesOf, type PodFault } from '../health/pod';
import { runsPods } from '../health/workload';
import { hasStatus, unless } from '../kube/errors';
import { conditionOf, createdAt, type Pod } from '../kube/types';
import { explain } from './explain';
import { pullPods, removePullPods } from './leftovers';
import { readNode, readWorkloads, type Observed } from './observe';
import { DONE, failed, waiting, type PhaseResult } from './result';
import { Halt, type Run } from './run';
import { stepsDue } from './steps';

/** One pod to run, for one object's images on one node. */
interface Pull {
  readonly subject: KubeObject;
  readonly pod: (ownResources?: boolean) => KubeObject<PodSpec>;
}

/** Pulls run on this many nodes at a time, to spare the registry. */
const AT_ONCE = 100;
/** Time for the kubelet to try a busy registry four times. */
const RETRY_SECONDS = 90;
/** A pull that takes longer than this may be on a node that has died. */
const NODE_CHECK_SECONDS = 5;

/** Starts a pull pod on each target node, and waits for them. */
export async function pull(run: Run): Promise<PhaseResult> {
  const { operation } = run;
  if (operation.request.forced) return DONE;
  const pulls = await run.recent('pulls', Infinity, () => pullsOf(run));
  if (pulls.size === 0) return awaitLiveNodes(run);
  const pods = new Map((await pullPods(run)).map((pod) => [pod.metadata.name, pod]));

  const over = new Set(operation.finished);
  const open = [...pulls].filter(([name]) => !over.has(name));
  await mapParallel(open.slice(0, AT_ONCE), async ([name, job]) => {
    const pod = pods.get(name);
    if (pod ? await isOver(run, job, pod) : !(await start(run, job))) operation.finished.push(name);
  });
  const left = open.length - (operation.finished.length - over.size);
  const images = [...new Set([...pulls.values()].flatMap((job) => imagesOf(job.pod())))];
  run.say('pull', `${withShortDigests(listed(images))}: ${pulls.size - left} of ${count(pulls.size, 'pull')} done`);
  if (left > 0) return waiting(`${listed(images)} to be pulled`);
  await removePullPods(run);
  return awaitLiveNodes(run);
}

/** The last gate before old pods stop: a rollout that a dead node would freeze could not be restored either. */
async function awaitLiveNodes(run: Run): Promise<PhaseResult> {
  const rolling = [...(await run.desired()).values()].filter(isWorkload).filter((workload) => {
    const change = run.operation.changes[idOf(workload)];
    return change?.restarts && change.action !== 'create' && workload.kind !== 'Deployment';
  });
  const observed = await readWorkloads(run.kube, rolling);
  for (const workload of rolling) {
    const id = idOf(workload);
    const seen = observed.get(id);
    if (!seen || !isFrozen(seen, workload)) continue;
    const failure = deadNodeFailure(seen, run.kube.now());
    if (failure) return failed(failure);
    run.say(id, 'waiting for a node that is not ready to come back or be removed');
    return waiting(`the nodes of ${id} to be ready`);
  }
  return DONE;
}

async function pullsOf(run: Run): Promise<Map<string, Pull>> {
  const wanted = await imagesToPull(run);
  const existing = wanted.flatMap(({ subject }) => {
    const action = run.operation.changes[idOf(subject)]?.action;
    return action && action !== 'create' && runsPods(subject) ? [subject] : [];
  });
  const observed = await readWorkloads(run.kube, existing);
  const pulls = await mapParallel(wanted, async ({ subject, images }) => {
    const spec = podTemplateOf(subject)?.spec;
    if (!spec) return [];
    const { namespace } = subject.metadata;
    return (await nodesFor(run, subject.kind, spec, observed.get(idOf(subject)))).map((node): Pull => {
      const place = { namespace, node, label: hashOf(run.owner), requestId: run.operation.request.id };
      return { subject, pod: (ownResources) => pullPod(spec, images, place, ownResources) };
    });
  });
  return new Map(pulls.flat().map((job) => [job.pod().metadata.name, job]));
}

/** A missing image must be found before a pod stops for it, and also where no pod would try it during the deploy. */
async function imagesToPull(run: Run): Promise<{ subject: KubeObject; images: string[] }[]> {
  const desired = await run.desired();
  const stopsPods = run.changes.some(([, { restarts, action }]) => restarts && action !== 'create');
  const changed = run.changes.flatMap(([id, { ref, action, restarts, newImages: images = [] }]) => {
    const subject = desired.get(id);
    const startsLater = ref.kind === 'CronJob' || (ref.kind === 'ReplicaSet' && action !== 'create');
    return subject && (startsLater || (stopsPods && restarts)) ? [{ subject, images }] : [];
  });
  const known = new Set((await run.livePayload()).objects.flatMap(imagesOf));
  const later = stopsPods ? [...(await stepsDue(run, 'canary')), ...(await stepsDue(run, 'after'))] : [];
  const steps = later.map((subject) => ({ subject, images: imagesOf(subject).filter((image) => !known.has(image)) }));
  return [...changed, ...steps].filter(({ images }) => images.length > 0);
}

/** The nodes are listed only for a DaemonSet whose pods do not show where it will run. */
async function nodesFor(run: Run, kind: string, pod: PodSpec, seen?: Observed): Promise<(string | undefined)[]> {
  const old = seen && podTemplateOf(seen.workload)?.spec;
  const unfit = new Set(
    seen?.nodes?.filter((node) => !isUp(node) || !suits(node, pod)).map((node) => node.metadata.name),
  );
  const running = seen?.pods.filter(({ spec }) => spec.nodeName && !unfit.has(spec.nodeName)) ?? [];
  if (old && samePlacement(old, pod) && running.length > 0) return pullNodes(kind, pod, running, undefined);
  return kind === 'DaemonSet' ? pullNodes(kind, pod, running, await run.nodes(pod.nodeSelector)) : [undefined];
}

/** Says whether the pod was allowed. A policy against such pods must not stop a deploy that it would allow. */
async function start(run: Run, { subject, pod }: Pull, ownResources = false): Promise<boolean> {
  try {
    await unless([409], run.kube.create(pod(ownResources)));
    return true;
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    if (!ownResources) return start(run, { subject, pod }, true);
    const why = oneLine(messageOf(error).replace(/^pods "[^"]*" /, 'the pod '));
    run.warn(`the images of ${subject.kind} ${subject.metadata.name} were not pulled first: ${why}`);
    return false;
  }
}

async function isOver(run: Run, { subject }: Pull, pod: Pod): Promise<boolean> {
  if (hasPulled(pod)) return true;
  const halt = async (fault: PodFault): Promise<never> => {
    throw new Halt(await explain(run.kube, subject, pod, { ...fault, container: undefined }));
  };
  const age = (run.kube.now() - Math.max(createdAt(pod), run.operation.since)) / 1000;
  for (const status of statusesOf(pod)) {
    const fault = pullFault(
      status,
      pod.spec.containers.find(({ name }) => name === status.name) ?? { name: status.name },
      age < RETRY_SECONDS,
    );
    if (fault) await halt({ ...fault, cause: `container ${status.name} ${fault.cause}` });
  }
  if (conditionOf(pod, 'PodScheduled')?.reason === 'Unschedulable') {
    run.warn(
      `the images of ${subject.kind} ${subject.metadata.name} were not pulled first: no node can take its pods now`,
    );
    return true;
  }
  const { nodeName } = pod.spec;
  const [node] = (nodeName && age > NODE_CHECK_SECONDS && (await readNode(run.kube, nodeName, run.answers))) || [];
  if (isLeaving(pod) || (node && !isUp(node))) {
    run.warn(`images were not pulled first on ${pod.spec.nodeName}: ${pod.status?.reason ?? 'the node is not ready'}`);
    return true;
  }
  if (age < PULL_SECONDS) return false;
  const { cause } = lateFault(pod);
  return halt({
    cause: `its images were not pulled in ${PULL_SECONDS} s: ${cause}`,
    fix: "check the node's way to the registry",
  });
}
