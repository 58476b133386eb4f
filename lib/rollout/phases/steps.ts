/** Jobs and Pods that run one at a time: before a rollout, after it, or after a restore. */
import type { StepTime } from '../../model/formats/annotations';
import { idOf, type KubeObject } from '../../model/kube/object';
import { isStep } from '../../model/semantics/hooks';
import { hashOf } from '../../model/util/hash';
import { mapParallel } from '../../model/util/parallel';
import { aimedAtAllPods, withNewConfig } from '../canary/steps';
import { withoutTtl } from '../decide/jobs';
import { isOwnedBy } from '../decide/ownership';
import { render } from '../decide/render';
import { stepsFor, type StepContext } from '../decide/steps';
import { DONE, failed, waiting, type PhaseResult } from './result';
import type { Run } from './run';
import { pollWorkload } from './watch';

/** On a step's Job: the operation and phase that made it. */
const RUN = 'rollsafe.dev/run';
/** How long the Job or Pod of a step's last run may take to go. */
const REPLACE_SECONDS = 300;

/** Runs the steps that come before any pod is replaced. They see the new config. */
export async function beforeSteps(run: Run): Promise<PhaseResult> {
  const due = await stepsDue(run, 'before');
  return runInOrder(
    run,
    due.map((step) => withNewConfig(run, step)),
  );
}

/** Runs the steps that follow the rollout. */
export async function steps(run: Run): Promise<PhaseResult> {
  const canarySteps = await aimedAtAllPods(run, await stepsDue(run, 'canary'));
  return runInOrder(run, [...canarySteps, ...(await stepsDue(run, 'after'))]);
}

/** The steps that the change calls for at a time. A rollback that must not fail runs only those meant for a restore. */
export async function stepsDue(run: Run, at: StepTime): Promise<KubeObject[]> {
  const skipped = new Set(run.operation.skipped);
  const objects = [...(await run.desired()).values()].filter((object) => !skipped.has(idOf(object)));
  return stepsFor(objects, at, { ...contextOf(run), afterRestore: run.operation.request.forced });
}

/** Runs the steps that ask to follow a restore, as the restored revision defines them where it has them. */
export async function restoreSteps(run: Run): Promise<PhaseResult> {
  const { record, operation } = run;
  if (record.current === undefined || !operation.reached.includes('apply')) return DONE;
  const restored = render(await run.livePayload(), run.owner, { ...operation, addresses: record.addresses });
  const objects = [...(await run.desired()).values(), ...restored.values()];
  const context = { ...contextOf(run), afterRestore: true };
  const at = (time: StepTime): KubeObject[] => stepsFor(objects, time, context);
  return runInOrder(run, [...at('before'), ...(await aimedAtAllPods(run, at('canary'))), ...at('after')]);
}

/** Deletes the steps that this operation has made under one of these markers, and that `which` picks. */
export async function removeSteps(run: Run, markers: string[], which: (id: string) => boolean): Promise<void> {
  const own = markers.map((marker) => runId(run, marker));
  const jobs = [...(await run.desired())].filter(([id, object]) => isStep(object) && which(id));
  await mapParallel(jobs, ([id, job]) =>
    run.attempt(id, async () => {
      const live = await run.kube.get(job);
      if (live && own.includes(live.metadata.annotations?.[RUN] ?? '')) await run.kube.delete(live);
    }),
  );
}

/** Starts a step, or looks at it once. It runs once for each `marker`, in place of any earlier run. */
export async function runStep(run: Run, job: KubeObject, marker: string): Promise<PhaseResult> {
  const started = await run.attempt(idOf(job), () => start(run, job, runId(run, marker)));
  const result = started?.state === 'done' ? await pollWorkload(run, job, undefined) : (started ?? DONE);
  return result.state === 'failed' ? failed({ ...result.failure, cause: `step ${result.failure.cause}` }) : result;
}

function contextOf(run: Run): StepContext {
  const restarted = run.changes.filter(([, { restarts }]) => restarts).map(([id]) => id);
  return { restarted, occasion: run.occasion };
}

async function runInOrder(run: Run, jobs: KubeObject[]): Promise<PhaseResult> {
  for (const job of jobs.filter((each) => !run.operation.finished.includes(idOf(each)))) {
    const result = await runStep(run, job, run.operation.phase);
    if (result.state === 'waiting') return result;
    if (result.state === 'failed') run.fail(result.failure);
    run.operation.finished.push(idOf(job));
  }
  return DONE;
}

/** Is done once the Job in the cluster is this run's. */
async function start(run: Run, job: KubeObject, id: string): Promise<PhaseResult> {
  const { finished, request } = run.operation;
  const started = `${idOf(job)} started as ${id}`;
  const live = await run.kube.get(job);
  if (live && live.metadata.annotations?.[RUN] !== id) {
    if (!isOwnedBy(live, run.owner) && !request.adopt) throw new Error(`another ${job.kind} has its name`);
    if (run.kube.now() - Date.parse(live.metadata.deletionTimestamp ?? '') > REPLACE_SECONDS * 1000)
      throw new Error('its last run is still being deleted');
    if (!live.metadata.deletionTimestamp) await run.kube.delete(live);
    return waiting(`the last run of ${idOf(job)} to be deleted`);
  }
  // A step that someone deletes is not started again: a migration may not be safe to repeat.
  if (finished.includes(started)) return DONE;
  const metadata = { ...job.metadata, annotations: { ...job.metadata.annotations, [RUN]: id } };
  if (!live) await run.kube.apply(withoutTtl({ ...job, metadata }));
  finished.push(started);
  return DONE;
}

function runId(run: Run, marker: string): string {
  return hashOf([run.operation.request.id, marker]);
}
