/** Replaces pods that are not as their template has them, which their controller does not notice and no apply mends. */
import { idOf, isWorkload, type KubeObject } from '../../model/kube/object';
import { listed } from '../../model/util/values';
import { tolerate } from '../decide/transitions';
import { handEditOf, holdsData } from '../health/edited-pod';
import { isLeaving } from '../health/pod';
import { progressOf } from '../health/workload';
import { isConditionTrue, type Live, type Pod } from '../kube/types';
import type { ObjectWrite } from '../state/record';
import { removeLeftovers } from './leftovers';
import { readWorkloads, type Observed } from './observe';
import { DONE, waiting, type PhaseResult } from './result';
import type { Run } from './run';
import { pollWorkload } from './watch';

/** Which pods to replace. */
export interface Defect {
  /** What is wrong with the pod, if anything is. */
  readonly of: (pod: Pod, workload: KubeObject) => string | undefined;
  /** Is told of such pods that hold data, which stay. */
  readonly onKept: (text: string) => void;
}

/** Removes what earlier runs have left, and replaces edited pods, unless a rollout may. A failure here only warns. */
export async function repair(run: Run): Promise<PhaseResult> {
  await removeLeftovers(run);
  const [rolling, resting] = [
    await workloadsOf(run, (change) => change?.restarts),
    await workloadsOf(run, (change) => !change?.restarts),
  ];
  // The rollout would take an edited pod that is down for a failure of its own.
  for (const { workload, pods } of (
    await readWorkloads(
      run.kube,
      rolling.filter((each) => !holdsData(each)),
    )
  ).values()) {
    for (const pod of pods.filter((each) => !isLeaving(each) && !isConditionTrue(each, 'Ready'))) {
      const edit = handEditOf(pod, workload);
      if (edit) await replace(run, pod, workload, edit);
    }
  }
  return replacePods(run, resting, handEdits(run));
}

/** Replaces the edited pods that a rollout has left: those of its own revision, and those that it holds back. */
export async function repairRolled(run: Run): Promise<PhaseResult> {
  return replacePods(run, await workloadsOf(run, (change) => change?.watch), handEdits(run));
}

/** Replaces the workloads' pods that have a defect, and waits for the new ones. A failure is noted, and stops nothing. */
export async function replacePods(run: Run, workloads: readonly KubeObject[], defect: Defect): Promise<PhaseResult> {
  const { finished } = run.operation;
  const waits: string[] = [];
  const open = workloads.filter((workload) => !finished.includes(idOf(workload)));
  for (const seen of (await readWorkloads(run.kube, open)).values()) {
    const result = await repairWorkload(run, seen, defect);
    if (result.state === 'waiting') waits.push(result.waitsFor);
    if (result.state !== 'failed') continue;
    tolerate(run.operation, result.failure);
    finished.push(idOf(seen.workload));
  }
  return waits.length > 0 ? waiting(listed(waits)) : DONE;
}

async function repairWorkload(run: Run, seen: Observed, defect: Defect): Promise<PhaseResult> {
  const { workload, pods } = seen;
  const [id, { finished }] = [idOf(workload), run.operation];
  const begun = `${id} is being repaired`;
  const faulty = pods.filter((pod) => !isLeaving(pod) && defect.of(pod, workload));
  if (faulty.length === 0 && !finished.includes(begun)) return DONE;
  if (workload.kind === 'Pod') {
    defect.onKept(
      `${id} has no controller to replace it, and ${defect.of(workload as Live as Pod, workload)}; delete it, and deploy`,
    );
    return DONE;
  }
  if (holdsData(workload)) {
    const kept = faulty.map((pod) => `the pod ${pod.metadata.name}: ${defect.of(pod, workload)}`);
    defect.onKept(`${id} holds data, so it keeps ${listed(kept)}; delete it once its data is safe`);
    return DONE;
  }
  if (!finished.includes(begun)) finished.push(begun);

  // Pods that are down cost nothing to replace. Those that serve go one at a time, while all others are available.
  const down = faulty.filter((pod) => !isConditionTrue(pod, 'Ready'));
  const isWhole = progressOf(seen, { startedAt: run.operation.startedAt, now: run.kube.now() }).done;
  const due = down.length > 0 || !isWhole ? down : faulty.slice(0, 1);
  if (due.length === 0) return pollWorkload(run, workload, undefined);
  for (const pod of due) await replace(run, pod, workload, defect.of(pod, workload));
  delete run.operation.progress[id];
  return waiting(`pods of ${id} to be replaced`);
}

async function replace(run: Run, pod: Pod, workload: KubeObject, why: string | undefined): Promise<void> {
  await run.kube.delete(pod);
  run.warn(`${idOf(workload)}: replaced the pod ${pod.metadata.name}: ${why}`);
}

function handEdits(run: Run): Defect {
  return { of: handEditOf, onKept: (text) => run.warn(text) };
}

/** The request's workloads whose change `which` picks. A forced rollback repairs none. */
async function workloadsOf(run: Run, which: (change: ObjectWrite | undefined) => unknown): Promise<KubeObject[]> {
  const { changes, request, skipped } = run.operation;
  const all = request.forced ? [] : [...(await run.desired()).values()].filter(isWorkload);
  return all.filter((workload) => which(changes[idOf(workload)]) && !skipped.includes(idOf(workload)));
}
