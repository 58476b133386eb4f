/** The last look before a revision goes live: every object is read back, and judged as `status` judges it. */
import { Annotation } from '../../model/formats/annotations';
import { idOf, isWorkload } from '../../model/kube/object';
import { listed } from '../../model/util/values';
import { withoutTtl } from '../decide/jobs';
import { healthOf, type ObjectHealth } from '../health/release';
import { isShortOfPods } from '../health/workload';
import { readAll } from '../kube/read-all';
import type { Failure } from '../state/record';
import { recheckLoadBalancers } from './controller-verdict';
import { haltOn } from './dry-run';
import { repairRolled } from './repair';
import { DONE, waiting, type PhaseResult } from './result';
import type { Run } from './run';
import { watch } from './watch';

const STARTING_SECONDS = 10;
/** Waiting for such pods must not use up the request's time, and so fail it. */
const LAST_LOOK_MS = 5000;

/** Fails unless the cluster holds what was asked for, and what the deploy has touched works. */
export async function verify(run: Run): Promise<PhaseResult> {
  const { changes, request, skipped } = run.operation;
  // New pods may have failed while the steps ran.
  const rollouts = request.forced ? DONE : await watch(run);
  if (rollouts.state !== 'done') return rollouts;
  const repairs = await repairRolled(run);
  if (repairs.state !== 'done') return repairs;
  const others = await awaitStartingPods(run);
  if (others.state !== 'done') return others;
  const loadBalancers = request.forced ? DONE : await recheckLoadBalancers(run);
  if (loadBalancers.state !== 'done') return loadBalancers;

  const leftAlone = new Set(skipped);
  const manifests = new Map(
    [...(await run.desired())]
      .filter(([id]) => !leftAlone.has(id))
      .map(([id, object]) => [id, changes[id]?.holdsTtl ? withoutTtl(object) : object]),
  );
  const unhealthy = (await healthOf(run.kube, run.owner, [...manifests.values()], manifests)).filter(
    ({ problem }) => problem,
  );
  const failures = unhealthy.filter((health) => fails(run, health));
  haltOn(failures.map((health) => failureOf(run, health)));
  for (const { object, state } of unhealthy) {
    // After a first wave, pods are meant to roll on, and a warning has said so.
    const rollsOn =
      changes[object]?.watch && manifests.get(object)?.metadata.annotations?.[Annotation.GATE] && !request.forced;
    if (!rollsOn) run.warn(`${object} is not healthy: ${state}`);
  }
  return DONE;
}

/** Gives a moment to pods that others have just started, as an autoscaler does, in workloads that were not rolled. */
async function awaitStartingPods(run: Run): Promise<PhaseResult> {
  const { alreadyBroken, changes, request } = run.operation;
  const isLastMoment = run.kube.now() + LAST_LOOK_MS >= (request.failAt ?? Infinity);
  if (request.forced || run.seconds >= STARTING_SECONDS || isLastMoment) return DONE;
  const resting = [...(await run.desired())].flatMap(([id, object]) =>
    isWorkload(object) && !changes[id]?.watch && !alreadyBroken?.includes(id) ? [object] : [],
  );
  const short = [...(await readAll(run.kube, resting)).values()].filter(isShortOfPods);
  return short.length > 0 ? waiting(`new pods of ${listed(short.map(idOf))} to be ready`) : DONE;
}

function fails({ operation }: Run, { object, problem }: ObjectHealth): boolean {
  const { request, unchanged, alreadyBroken } = operation;
  if (request.forced) return false;
  // A stack that fails for an update with nothing in it could take no fix either.
  if (unchanged) return request.holder === undefined;
  // A workload that was broken before must not stop a fix to another.
  return problem === 'drift' || (problem === 'broken' && alreadyBroken?.includes(object) === false);
}

function failureOf({ operation }: Run, { object, state, problem }: ObjectHealth): Failure {
  if (operation.unchanged)
    return { cause: `${object} is not healthy: ${state}`, details: ['fix: see "rollsafe status", and its events'] };
  return problem === 'drift'
    ? {
        cause: `${object} was changed during the deploy: ${state}`,
        details: ['fix: find out who or what did that, and deploy again'],
      }
    : {
        cause: `${object} broke during the deploy: ${state}`,
        details: ['fix: check the config and the Services that it uses'],
      };
}
