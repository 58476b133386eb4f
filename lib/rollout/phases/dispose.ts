/** The one way in which the engine deletes a release's objects. What holds data or is marked to be kept is let go. */
import { annotationOf } from '../../model/formats/annotations';
import { idOf, isKind, type KubeObject } from '../../model/kube/object';
import { storesData, whyKept } from '../../model/semantics/retention';
import { mapParallel } from '../../model/util/parallel';
import { withLoadBalancer } from '../decide/load-balancers';
import { inGroups } from '../decide/order';
import { FORMER_OWNER, isOwnedBy, OWNER } from '../decide/ownership';
import { isRestoring } from '../decide/transitions';
import { readAll } from '../kube/read-all';
import { refOf, type Live, type Ref } from '../kube/types';
import { consents, protectDependents } from './dependents';
import type { Run } from './run';

/** What a caller has to say about the objects to dispose of. */
export interface Disposal {
  /** Deals with an object in a way of its own, and says whether it did. */
  readonly spare?: (live: Live) => Promise<boolean>;
  /** Is told of each object that is gone or no longer the release's. */
  readonly onGone?: (id: string) => void;
}

/** Deletes objects in order, or lets them go, and gives those that it waits for. It is safe to call again. */
export async function dispose(run: Run, refs: readonly Ref[], { spare, onGone }: Disposal = {}): Promise<Live[]> {
  const lives = await readAll(run.kube, refs);
  const owned = [...lives.values()].filter((live) => isOwnedBy(live, run.owner));
  // A run may have been killed between letting one go and saving that.
  for (const live of lives.values()) if (annotationOf(live, FORMER_OWNER) === run.owner) noteLeft(run, live);
  const ownedIds = new Set(owned.map(idOf));
  for (const id of refs.map(idOf)) if (!ownedIds.has(id)) onGone?.(id);

  const doomed: Live[] = [];
  const kept: [Live, string][] = [];
  await mapParallel(owned, (live) =>
    run.attempt(idOf(live), async () => {
      const isLeaving = live.metadata.deletionTimestamp !== undefined;
      if (!isLeaving && (await spare?.(live))) return;
      const reason = isLeaving ? undefined : reasonToKeep(run, live);
      if (reason) kept.push([live, reason]);
      else doomed.push(live);
    }),
  );
  const unsafe = await protectDependents(
    run,
    doomed,
    kept.map(([live]) => live),
  );
  if (unsafe.length > 0) return unsafe;
  await mapParallel(kept, ([live, reason]) =>
    run.attempt(idOf(live), () => letGo(run, live, reason).then(() => onGone?.(idOf(live)))),
  );

  for (const group of inGroups(doomed, (live) => live).reverse()) {
    // The load balancer controller can leak its shared security group when two of its users go side by side.
    const balanced = new Set<KubeObject>(withLoadBalancer(group));
    const stuck = await deleteAll(
      run,
      group.filter((live) => !balanced.has(live)),
      onGone,
    );
    let isBusy = false;
    for (const live of group.filter((each) => balanced.has(each))) {
      const left: Live[] = isBusy ? [live] : await deleteAll(run, [live], onGone);
      isBusy = left.length > 0;
      stuck.push(...left);
    }
    if (stuck.length > 0) return stuck;
  }
  return [];
}

/** Leaves the object in the cluster, unowned. The same release may take it back without being asked to. */
export async function letGo(run: Run, live: Live, reason: string): Promise<void> {
  await run.kube.patch(live, { metadata: { annotations: { [OWNER]: null, [FORMER_OWNER]: run.owner } } });
  noteLeft(run, live);
  run.warn(`${idOf(live)} stays in the cluster, unowned: ${reason}`);
}

function noteLeft({ record }: Run, live: Live): void {
  (record.left ??= {})[idOf(live)] = refOf(live);
}

/** What an object that has been deleted still waits for. */
export function heldText(live: Live): string {
  return `${idOf(live)} is not deleted yet; it waits for ${live.metadata.finalizers?.join(', ') ?? 'its contents to go'}`;
}

function reasonToKeep(run: Run, live: Live): string | undefined {
  const marked = whyKept(live, 'rollsafe', run.operation.phase === 'remove' ? 'deleted' : 'dropped');
  if (marked) return marked;
  if (isKind(live, 'Namespace') && live.metadata.name === run.store.release.namespace)
    return "it holds the release's record";
  return storesData(live) && !consents(run, live)
    ? `deleting it needs consent, as data-deleted:${idOf(live)}`
    : undefined;
}

/** Gives those that are still there afterwards. */
async function deleteAll(run: Run, lives: Live[], onGone: Disposal['onGone']): Promise<Live[]> {
  const sent = await mapParallel(lives, (live) =>
    run.attempt(idOf(live), async () => {
      if (live.metadata.deletionTimestamp) return [live];
      // Draining pods may still need their config and their rights, which go in later groups.
      const waitsForPods = run.operation.phase === 'remove' && live.apiVersion === 'apps/v1';
      await run.kube.delete(live, { propagationPolicy: waitsForPods ? 'Foreground' : 'Background' });
      run.say(idOf(live), isRestoring(run.operation) ? 'removed' : 'deleted');
      return [live];
    }),
  );
  const deleted = sent.flatMap((some) => some ?? []);
  const now = await readAll(run.kube, deleted);
  return deleted.flatMap((live) => {
    const left = now.get(idOf(live));
    if (left?.metadata.uid === live.metadata.uid) return [left];
    onGone?.(idOf(live));
    return [];
  });
}
