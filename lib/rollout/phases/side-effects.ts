/** What controllers did on the strength of a deploy that has failed, and putting its objects back does not undo. */
import { idOf, isKind, podTemplateOf, valueAt, type KubeObject } from '../../model/kube/object';
import { hashOf } from '../../model/util/hash';
import { mapParallel } from '../../model/util/parallel';
import { count } from '../../model/util/text';
import { touched } from '../decide/transitions';
import { jobProgress } from '../health/job';
import { readAll } from '../kube/read-all';
import { createdAt, type Live } from '../kube/types';
import { runsOf } from './observe';
import type { Run } from './run';

/** Deletes the running Jobs that CronJobs made from the failed deploy's templates. Call it once those are put back. */
export async function stopNewRuns(run: Run): Promise<void> {
  const [before, after] = [await run.previous(), await run.desired()];
  const podOf = (object: KubeObject | undefined): string => hashOf((object && podTemplateOf(object)?.spec) ?? null);
  const refs = touched(run.operation).flatMap(([id, { ref, action }]) =>
    isKind(ref, 'CronJob') && action !== 'create' && podOf(before.get(id)) !== podOf(after.get(id)) ? [ref] : [],
  );
  const cronJobs = await readAll(run.kube, refs);
  for (const [id, runs] of await runsOf(run.kube, [...cronJobs.values()])) {
    const failedRevision = runs.filter(
      ({ workload }) =>
        createdAt(workload) >= run.operation.startedAt - 1000 && podOf(workload) !== podOf(cronJobs.get(id)),
    );
    await mapParallel(failedRevision, async (seen) => {
      const { done, failure } = jobProgress(seen);
      if (done) return run.warn(`${id}: ${idOf(seen.workload)} has run the failed deploy's template to its end`);
      await run.attempt(idOf(seen.workload), () => run.kube.delete(seen.workload));
      if (!failure) run.warn(`${id}: stopped ${idOf(seen.workload)}, which ran the failed deploy's template`);
    });
  }
}

/** Notes the replicas of the workloads that get a new autoscaler. `lives` are the objects that the check has found. */
export async function noteReplicas(run: Run, lives: ReadonlyMap<string, Live>): Promise<void> {
  for (const [id, object] of await run.desired()) {
    if (!isKind(object, 'HorizontalPodAutoscaler') || lives.has(id)) continue;
    const [kind, name] = ['kind', 'name'].map((field) => String(valueAt(object.spec, 'scaleTargetRef', field)));
    const target = `${kind}/${object.metadata.namespace}/${name}`;
    const replicas = valueAt(lives.get(target)?.spec, 'replicas');
    if (typeof replicas === 'number') (run.operation.replicasBefore ??= {})[target] = replicas;
  }
}

/** Warns of the counts that the failed deploy's autoscalers have set. Lowering one could drop pods that are needed. */
export async function warnOfScaling(run: Run): Promise<void> {
  const { replicasBefore = {} } = run.operation;
  const desired = await run.desired();
  for (const [id, live] of await readAll(
    run.kube,
    Object.keys(replicasBefore).flatMap((each) => desired.get(each) ?? []),
  )) {
    const [was, is] = [replicasBefore[id], Number(valueAt(live.spec, 'replicas'))];
    if (is !== was)
      run.warn(`${id} keeps the ${count(is, 'replica')} that the failed deploy's autoscaler set; it had ${was}`);
  }
}
