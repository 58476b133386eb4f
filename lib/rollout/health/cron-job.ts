import type * as api from '../../model/kube/api/types';
import { createdAt, type Live, type Pod } from '../kube/types';
import { jobProgress } from './job';
import type { Observation } from './observation';
import { fatalFault, statusesOf } from './pod';

/** A CronJob. */
export type CronJob = Live<api.CronJobSpec, api.CronJobStatus>;

/** Whether a CronJob is healthy, and its state, by the newest of the Jobs that it has made. */
export function cronJobState(cronJob: CronJob, runs: readonly Observation[]): [healthy: boolean, state: string] {
  if (cronJob.spec.suspend) return [true, 'suspended'];
  const [last] = runs.toSorted((a, b) => createdAt(b.workload) - createdAt(a.workload));
  if (!last) {
    const { lastScheduleTime, lastSuccessfulTime = '' } = cronJob.status ?? {};
    if (!lastScheduleTime) return [true, 'has not run yet'];
    const succeeded = lastSuccessfulTime >= lastScheduleTime;
    return [true, succeeded ? 'its last run succeeded' : 'its last run has left no Job'];
  }
  const { done, failure, late } = jobProgress(last);
  const fault = failure ?? (done ? undefined : late.map(faultOf).find(Boolean));
  if (fault) return [false, `its last run, ${last.workload.metadata.name}, fails: ${fault}`];
  return [true, done ? 'its last run succeeded' : 'running'];
}

/** Under `OnFailure` a Job fails only after six restarts, which take minutes. */
function faultOf(pod: Pod): string | undefined {
  const crashing = statusesOf(pod).find(
    ({ restartCount, state }) => restartCount > 0 && (state?.waiting ?? state?.terminated?.exitCode),
  );
  return fatalFault(pod)?.cause ?? (crashing && `container ${crashing.name} keeps crashing`);
}
