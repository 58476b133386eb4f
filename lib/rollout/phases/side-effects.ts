/** What controllers did on the strength of a deploy that has failed, and putting its objects back does not undo. */
import { idOf, isKind, podTemplateOf, valueAt, type KubeObject } from '../../model/kube/object';
import { hashOf } from '../../model/util/hash';
import { mapParallel } from '../../model/util/parallel';
import { count } from '../../model/util/text';
import { touched } from '../decide/transitions';
import { jobProgress } from '../health/job';
import { readAll } from '../kube/read-all';
import { createdAt, type Controller } from '../kube/types';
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

/** Warns of the counts that the failed deploy's autoscalers have set. Lowering one could drop pods that are needed. */
export async function warnOfScaling(run: Run): Promise<void> {
  const desired = await run.desired();
  const targets = touched(run.operation).flatMap(([id, { ref, action }]) => {
    const [kind, name] = ['kind', 'name'].map((field) => valueAt(desired.get(id)?.spec, 'scaleTargetRef', field));
    const isNew = action === 'create' && isKind(ref, 'HorizontalPodAutoscaler');
    return (isNew && desired.get(`${String(kind)}/${ref.metadata.namespace}/${String(name)}`)) || [];
  });
  for (const [id, live] of await readAll(run.kube, targets)) {
    const isScaled = live.metadata.managedFields?.some(
      ({ manager, subresource }) => manager === 'kube-controller-manager' && subresource === 'scale',
    );
    const replicas = (live as Controller).spec.replicas ?? 0;
    if (isScaled)
      run.warn(
        `${id} keeps the ${count(replicas, 'replica')} that the failed deploy's autoscaler set; scale it as you need`,
      );
  }
}
