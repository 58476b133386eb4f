/** Puts back what a failed operation has changed. Nothing here stops at a failure: it is noted, and the rest goes on. */
import { annotationOf } from '../../model/formats/annotations';
import { idOf, isBuiltIn, isKind } from '../../model/kube/object';
import { mapParallel } from '../../model/util/parallel';
import { listed } from '../../model/util/values';
import { driftOf, driftText, matters } from '../decide/drift';
import { fieldsOf } from '../decide/fields';
import { isLeaf } from '../decide/field-sets';
import { balancerAddress } from '../decide/load-balancers';
import { inGroups, isWebhook } from '../decide/order';
import { FORMER_OWNER, isOwnedBy, OWNER } from '../decide/ownership';
import { ownersIn } from '../decide/restore-point';
import { touched } from '../decide/transitions';
import { runsPods } from '../health/workload';
import { readAll, readerOf } from '../kube/read-all';
import type { Live, Ref } from '../kube/types';
import type { ObjectWrite } from '../state/record';
import type { Snapshots } from '../state/store';
import { dispose, heldText } from './dispose';
import { removeLeftovers, removePullPods } from './leftovers';
import { putBack } from './put-back';
import { replacePods } from './repair';
import { DONE, waiting, type PhaseResult } from './result';
import type { Run } from './run';
import { deletesScaledClaims, retainingClaims, wouldLoseClaims } from './scale-down';
import { stopNewRuns, warnOfScaling } from './side-effects';
import { earlierWorkloads, noteStalePods } from './stale-pods';
import { removeSteps } from './steps';
import { watchAll } from './watch';

const CLEAN_SECONDS = 300;
/** A new workload that is not gone by now is left to the clean-up, so that the old pods are watched. */
const STOP_SECONDS = 40;

/** Writes the changed objects as they were, and stops the pods that are new. */
export async function revert(run: Run): Promise<PhaseResult> {
  const { finished } = run.operation;
  const created = createdBy(run);
  if (!finished.includes('put back')) {
    // A new webhook would refuse what follows once its pods are gone.
    await dispose(run, created.filter(isWebhook));
    await removeSteps(run, ['before-steps', 'steps'], () => true);
    await noteStalePods(run);
    await putAllBack(run);
    await stopNewRuns(run);
    await removePullPods(run);
    finished.push('put back');
  }
  // New custom objects may have finalizers, which need their new operator. The clean-up deletes them first.
  if (created.some((ref) => !isBuiltIn(ref))) return DONE;
  const left = (await dispose(run, created.filter(runsPods))).filter(({ metadata }) => !metadata.deletionTimestamp);
  return left.length > 0 && run.seconds < STOP_SECONDS ? waiting(`${listed(left.map(idOf))} to be deleted`) : DONE;
}

/** Waits for the previous pods to be back, and replaces those that started with the config of the failed deploy. */
export async function settle(run: Run): Promise<PhaseResult> {
  const { stalePods } = run.operation;
  const refs = editedBy(run).flatMap(([, { ref, watch }]) => (watch && ref.kind !== 'Job' ? [ref] : []));
  const rollouts = await watchAll(run, refs);
  if (rollouts.state !== 'done' || !stalePods) return rollouts;
  // Optional config that the deploy created must be gone before its readers start again.
  await dispose(
    run,
    createdBy(run).filter((ref) => Object.values(stalePods).includes(idOf(ref))),
  );
  return replacePods(run, await earlierWorkloads(run), {
    of: ({ metadata: { uid } }) => stalePods[uid] && `it started with the failed deploy's ${stalePods[uid]}`,
    onKept: (text) => noteUnrestored(run, text),
  });
}

/** Deletes what the operation has created, and then reads back what it had changed. */
export async function clean(run: Run): Promise<PhaseResult> {
  const { operation, record } = run;
  await removeSteps(run, ['restore-steps'], (id) => !(id in record.inventory));
  const created = createdBy(run);
  const stuck = await dispose(run, created);
  const shrinking = await restoreClaimPolicies(run);
  const mayWait = run.seconds < CLEAN_SECONDS && !run.isLate;
  if (stuck.length > 0 && mayWait) return waiting(`${listed(stuck.map(idOf))} to be deleted`);
  if (shrinking.length > 0 && mayWait) return waiting(`the added pods of ${listed(shrinking)} to stop`);

  const left = [...(await readAll(run.kube, created)).values()];
  for (const live of left.filter((each) => isOwnedBy(each, run.owner))) {
    // The next deploy prunes it.
    record.inventory[idOf(live)] = operation.changes[idOf(live)]?.ref ?? live;
    noteUnrestored(run, heldText(live));
  }
  operation.kept = left.filter((live) => annotationOf(live, FORMER_OWNER) === run.owner).map(idOf);
  await readBack(run);
  await warnOfScaling(run);
  await removeLeftovers(run);
  return DONE;
}

function createdBy(run: Run): Ref[] {
  return touched(run.operation).flatMap(([, { ref, action }]) => (action === 'create' ? [ref] : []));
}

function editedBy(run: Run): [string, ObjectWrite][] {
  return touched(run.operation).filter(([, { action }]) => action !== 'create');
}

async function putAllBack(run: Run): Promise<void> {
  const snapshots = await run.snapshots();
  // A changed webhook may refuse the earlier objects, so it goes back first.
  const webhooks = editedBy(run).filter(([, { ref }]) => isWebhook(ref));
  const others = editedBy(run).filter(([, { ref }]) => !isWebhook(ref));
  for (const group of [webhooks, ...inGroups(others, ([, { ref }]) => ref)]) {
    const read = await readerOf(
      run.kube,
      group.map(([id, { ref }]) => snapshots[id] ?? ref),
    );
    await mapParallel(group, async ([id, { ref }]) => {
      const isBack = await run.attempt(id, async () =>
        revertObject(run, id, await read(snapshots[id] ?? ref), snapshots),
      );
      if (!isBack) noteUnrestored(run, run.operation.obstacles.findLast((text) => text.startsWith(`${id} `)) ?? id);
    });
    if (group.some(([, { ref }]) => isKind(ref, 'CustomResourceDefinition'))) run.kube.rediscover();
  }
}

async function revertObject(run: Run, id: string, live: Live | undefined, snapshots: Snapshots): Promise<true> {
  // An adopted object that the engine has no part in has not been written yet, or is back already.
  const isHalfBack = live && annotationOf(live, OWNER) === undefined && !isLeaf(fieldsOf(live, 'engine'));
  if (live && !isOwnedBy(live, run.owner) && !isHalfBack) return true;
  const snapshot = snapshots[id];
  if (!snapshot) throw new Error('the record of what it was has been deleted');
  const point = live && (await wouldLoseClaims(run, live, snapshot)) ? retainingClaims(run, snapshot) : snapshot;
  await putBack(run, live, point, ownersIn(snapshots, id));
  run.say(id, 'put back');
  return true;
}

/** Gives StatefulSets their `whenScaled: Delete` back, and gives the ids of those that still have pods to lose. */
async function restoreClaimPolicies(run: Run): Promise<string[]> {
  const sets = editedBy(run).filter(([, { ref }]) => isKind(ref, 'StatefulSet'));
  const shrinking = await mapParallel(sets, ([id]) =>
    run.attempt(id, async () => {
      const snapshots = await run.snapshots();
      const snapshot = snapshots[id];
      const live = snapshot && deletesScaledClaims(snapshot) ? await run.kube.get(snapshot) : undefined;
      if (!snapshot || !live || deletesScaledClaims(live)) return undefined;
      if ((annotationOf(live, OWNER) ?? run.owner) !== run.owner) return undefined;
      if (await wouldLoseClaims(run, live, snapshot)) return id;
      await putBack(run, live, snapshot, ownersIn(snapshots, id));
      return undefined;
    }),
  );
  return shrinking.filter((id) => id !== undefined);
}

/** "Restored" is said only of what has been read back. */
async function readBack(run: Run): Promise<void> {
  const snapshots = await run.snapshots();
  const edited = editedBy(run).filter(([id]) => !run.record.unrestored?.some((text) => text.startsWith(`${id} `)));
  const lives = await readAll(
    run.kube,
    edited.map(([id, { ref }]) => snapshots[id] ?? ref),
  );
  for (const [id, { staleAddress }] of edited) {
    const [live, snapshot] = [lives.get(id), snapshots[id]];
    const drift = live && snapshot?.apiVersion === live.apiVersion ? driftOf(live, snapshot).filter(matters) : [];
    if (!live) noteUnrestored(run, `${id} has been deleted`);
    else if (drift.length > 0) noteUnrestored(run, `${id} differs in ${driftText(drift)}`);
    else if (staleAddress && balancerAddress(live) !== staleAddress)
      noteUnrestored(run, `${id} has lost its address ${staleAddress}, since its load balancer was replaced`);
  }
}

function noteUnrestored({ operation, record }: Run, text: string): void {
  if (!operation.obstacles.includes(text)) operation.obstacles.push(text);
  if (!record.unrestored?.includes(text)) record.unrestored = [...(record.unrestored ?? []), text];
}
