/** A container reads its environment, and often its files, only as it starts. Putting config back does not reach it. */
import { idOf, type KubeObject } from '../../model/kube/object';
import { isStep } from '../../model/semantics/hooks';
import { referencesOf, type Reference } from '../../model/semantics/references';
import { roleOf } from '../decide/fields';
import { configHash } from '../decide/render';
import { touched } from '../decide/transitions';
import { isLeaving, statusesOf } from '../health/pod';
import { runsPods } from '../health/workload';
import { readAll } from '../kube/read-all';
import { createdAt, type Pod } from '../kube/types';
import { readWorkloads } from './observe';
import type { Run } from './run';

/** Notes the pods that have started since the operation changed config which they read. Call it before that is put back. */
export async function noteStalePods(run: Run): Promise<void> {
  const changedAt = await changedConfig(run);
  // Pods that need new config to start at all were broken without it.
  const isAffected = ({ to, optional }: Reference): boolean =>
    changedAt.has(to) && (optional || run.operation.changes[to]?.action !== 'create');
  const readsIt = (object: KubeObject): boolean => referencesOf(object).some(isAffected);
  if (changedAt.size === 0) return;
  for (const { pods } of (await readWorkloads(run.kube, (await earlierWorkloads(run)).filter(readsIt))).values()) {
    for (const pod of pods.filter((each) => !isLeaving(each))) {
      const read = referencesOf(pod).find(({ to }) => lastStartOf(pod) >= (changedAt.get(to) ?? Infinity));
      if (read) (run.operation.stalePods ??= {})[pod.metadata.uid] = read.to;
    }
  }
}

/** The workloads, ReplicaSets and bare Pods that were there before the operation, and that the release has or was to adopt. */
export async function earlierWorkloads(run: Run): Promise<KubeObject[]> {
  const adopted = [...(await run.desired())].filter(([id]) => run.operation.changes[id]?.action === 'adopt');
  return [...new Map([...adopted, ...(await run.previous())]).values()].filter(
    (object) => runsPods(object) && object.kind !== 'Job' && !isStep(object),
  );
}

/** When each ConfigMap and Secret that now has the operation's content got it, by id. */
async function changedConfig(run: Run): Promise<Map<string, number>> {
  const refs = touched(run.operation).flatMap(([, { ref }]) =>
    ref.apiVersion === 'v1' && ['ConfigMap', 'Secret'].includes(ref.kind) ? [ref] : [],
  );
  const snapshots = refs.length > 0 ? await run.snapshots() : {};
  const changed = [...(await readAll(run.kube, refs)).values()].flatMap((live) => {
    const time = live.metadata.managedFields?.find((entry) => roleOf(entry) === 'engine')?.time;
    return time && configHash(live) !== configHash(snapshots[idOf(live)])
      ? [[idOf(live), Date.parse(time)] as const]
      : [];
  });
  return new Map(changed);
}

/** When the pod was made, or last started a container. */
function lastStartOf(pod: Pod): number {
  const starts = statusesOf(pod).flatMap(({ state }) => state?.running?.startedAt ?? []);
  return Math.max(createdAt(pod), ...starts.map((time) => Date.parse(time)));
}
