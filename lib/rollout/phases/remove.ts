/** Deletes objects: those that a revision drops, and those of a whole release. */
import { idOf, isWorkload } from '../../model/kube/object';
import { referencesOf } from '../../model/semantics/references';
import { mapParallel } from '../../model/util/parallel';
import { listed } from '../../model/util/values';
import { commit } from '../decide/history';
import { ownersIn } from '../decide/restore-point';
import { isLeaving } from '../health/pod';
import { progressOf } from '../health/workload';
import { unless } from '../kube/errors';
import { refOf, type Live, type Ref } from '../kube/types';
import { closeBreakGlass } from './break-glass';
import type { Snapshots } from '../state/store';
import { dispose, heldText, letGo } from './dispose';
import { eventLines } from './explain';
import { removeLeftovers } from './leftovers';
import { storeLostRevision } from './lost-revision';
import { readWorkloads } from './observe';
import { putBack } from './put-back';
import { DONE, failed, waiting, type PhaseResult } from './result';
import type { Run } from './run';

/** How long finalizers may take. A load balancer goes in a few minutes, and pods may drain for ten. */
const WAIT_SECONDS = { prune: 300, remove: 1200 };

/** Makes the revision the live one. */
export async function commitRevision(run: Run): Promise<void> {
  const { payload } = run.operation.request;
  const skipped = new Set(run.operation.skipped);
  const kept = [...(await run.desired())].filter(([id]) => !skipped.has(id) || id in run.record.inventory);
  const stored = await run.stored(payload);
  // Someone may have deleted it during the deploy.
  if (payload && stored) await run.store.ensurePayload(payload, stored);
  commit(
    run.record,
    run.operation,
    Object.fromEntries(kept.map(([id, object]) => [id, refOf(object)])),
    run.kube.now(),
  );
}

/** Deletes the objects that the new revision lacks. It comes after verification, so a restore never has to recreate. */
export async function prune(run: Run): Promise<PhaseResult> {
  await closeBreakGlass(run);
  await storeLostRevision(run);
  const owned = await run.desired();
  await releaseJobs(run);
  const dropped = Object.entries(run.record.inventory).flatMap(([id, ref]) => (owned.has(id) ? [] : [ref]));
  if (dropped.length === 0 || run.isOverruled) return DONE;
  const shared = new Set((await run.payload()).objects.map(idOf).filter((id) => id.startsWith('Namespace/')));
  const readers = await oldReadersOf(run, dropped);
  for (const [id, workload] of readers) {
    run.warn(
      `${id} is not deleted yet: old pods of ${workload} still use it; a deploy after they have gone deletes it`,
    );
  }
  const stuck = await drop(
    run,
    dropped.filter((ref) => !readers.has(idOf(ref))),
    shared,
  );
  if (stuck.length === 0) return DONE;
  if (run.seconds < WAIT_SECONDS.prune && !run.isLate) return waiting(`${listed(stuck.map(idOf))} to be deleted`);
  for (const live of stuck) run.warn(`${heldText(live)}; the next deploy tries again`);
  return DONE;
}

/** Deletes the release's objects. */
export async function remove(run: Run): Promise<PhaseResult> {
  await removeLeftovers(run);
  const stuck = await drop(run, Object.values(run.record.inventory), new Set());
  const [first] = stuck;
  if (first && run.seconds < WAIT_SECONDS.remove && !run.isLate) {
    return waiting(`${listed(stuck.map(idOf))} to be deleted`);
  }
  const left = Object.keys(run.record.inventory);
  if (left.length === 0) return DONE;
  const fix = 'fix: check that the controller behind the finalizer runs and has its rights, then delete again';
  return failed({
    cause: first ? heldText(first) : `could not delete ${listed(left)}: ${run.operation.warnings.at(-1)}`,
    details: [...(first ? [fix, ...(await eventLines(run.kube, first))] : []), `still there: ${listed(left, 20)}`],
  });
}

/** Gives Jobs the `ttlSecondsAfterFinished` that was held back while their result was needed. */
async function releaseJobs(run: Run): Promise<void> {
  const { finished } = run.operation;
  const desired = await run.desired();
  const held = run.changes.filter(([id, { holdsTtl }]) => holdsTtl && !finished.includes(id));
  await mapParallel(held, async ([id]) => {
    const job = desired.get(id);
    // Applying a Job that has expired meanwhile would run it again, so the uid makes this an update only.
    const live = job && (await run.kube.get(job));
    const update = live && { ...job, metadata: { ...job.metadata, uid: live.metadata.uid } };
    if (update) await run.attempt(id, () => unless([404, 409], run.kube.apply(update)));
    finished.push(id);
  });
}

/** The dropped objects that pods of an earlier revision still use, as behind a partition, each with its workload. */
async function oldReadersOf(run: Run, dropped: readonly Ref[]): Promise<Map<string, string>> {
  const ids = new Set(dropped.map(idOf));
  const namespaces = new Set(
    dropped.filter(({ apiVersion }) => apiVersion === 'v1').map((ref) => ref.metadata.namespace),
  );
  const workloads = [...(await run.desired()).values()].filter(
    (object) => isWorkload(object) && namespaces.has(object.metadata.namespace),
  );
  const readers = new Map<string, string>();
  for (const [id, seen] of await readWorkloads(run.kube, workloads)) {
    const fresh = new Set(progressOf(seen, { startedAt: Infinity, now: run.kube.now() }).fresh);
    const uses = seen.pods.filter((pod) => !fresh.has(pod) && !isLeaving(pod)).flatMap(referencesOf);
    for (const { to } of uses) if (ids.has(to)) readers.set(to, id);
  }
  return readers;
}

/** Disposes of objects, and gives those that it waits for. Each leaves the inventory once it is gone. */
async function drop(run: Run, refs: Ref[], shared: ReadonlySet<string>): Promise<Live[]> {
  const borrowed = await adoptedSince(run);
  const onGone = (id: string): void => void delete run.record.inventory[id];
  const spare = async (live: Live): Promise<boolean> => {
    const id = idOf(live);
    const snapshots = borrowed.get(id);
    const original = snapshots?.[id];
    if (original) {
      await putBack(run, live, original, ownersIn(snapshots, id));
      run.say(id, 'given back as it was before its adoption');
    } else if (shared.has(id)) await letGo(run, live, 'it is shared now');
    else return false;
    onGone(id);
    return true;
  };
  return dispose(run, refs, { spare, onGone });
}

/** Objects that the revisions being undone had adopted, as they were before. A rollback must not delete them. */
async function adoptedSince({ record, operation, store }: Run): Promise<Map<string, Snapshots>> {
  const { returnsTo = Infinity } = operation.request;
  const undone = record.revisions.filter(
    ({ number, result, adopted }) => number > returnsTo && result === 'deployed' && adopted.length > 0,
  );
  const lists = await mapParallel(undone, async ({ requestId, adopted }) => {
    const snapshots = await store.readSnapshots(requestId);
    return adopted.map((id) => [id, snapshots] as const);
  });
  return new Map(lists.flat());
}
