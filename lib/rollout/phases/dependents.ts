/** Kubernetes' garbage collector deletes what a deleted object owns. That must not be a way around consent. */
import type * as api from '../../model/kube/api/types';
import { idOf, isKind, valueAt } from '../../model/kube/object';
import { storesData, whyKept } from '../../model/semantics/retention';
import { mapParallel } from '../../model/util/parallel';
import { ApiError, hasStatus, unless } from '../kube/errors';
import { readAll } from '../kube/read-all';
import { refOf, type Controller, type Live } from '../kube/types';
import type { Run } from './run';

const CLAIM = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };
/** How far up a chain of owners to look, such as from a claim to a StatefulSet to an operator's object. */
const DEPTH = 4;
/** A StatefulSet's controller that has not taken a new policy in by now is not running, and will add no owner. */
const POLICY_SECONDS = 30;

/** Whether the request accepts the loss of the object's data. */
export function consents(run: Run, object: Live): boolean {
  return run.operation.request.accept.includes(`data-deleted:${idOf(object)}`);
}

/**
 * Takes the objects that are about to be deleted out of the owners of every claim and kept object.
 * Gives those that cannot be deleted yet. `kept` are objects that are being let go.
 */
export async function protectDependents(run: Run, doomed: readonly Live[], kept: readonly Live[]): Promise<Live[]> {
  const unconsented = doomed.filter((live) => !live.metadata.deletionTimestamp && !consents(run, live));
  if (unconsented.length === 0) return [];
  const pending = await mapParallel(unconsented, async (live) => ((await retainClaims(run, live)) ? [] : [live]));
  if (pending.flat().length > 0) return pending.flat();

  const uids = new Set(unconsented.map(({ metadata }) => metadata.uid));
  const owned = (await precious(run, unconsented, kept)).filter(
    (live) => live.metadata.ownerReferences?.length && !consents(run, live) && !live.metadata.deletionTimestamp,
  );
  await mapParallel(owned, async (live) => {
    const { ownerReferences: owners = [], resourceVersion } = live.metadata;
    const fatal = await mapParallel(owners, (owner) => leadsTo(run, uids, owner, live.metadata.namespace, DEPTH));
    if (!fatal.includes(true)) return;
    // A StatefulSet's controller may come first with the same edit.
    run.warn(`${idOf(live)} stays in the cluster although its owner is deleted`);
    const ownerReferences = owners.filter((_, index) => !fatal[index]);
    await run.kube.patch(live, { metadata: { resourceVersion, ownerReferences } }).catch((error: unknown) => {
      throw hasStatus(error, 409) ? new ApiError(error.message, 503) : error;
    });
  });
  return [];
}

/** The claims around the doomed objects, and whatever else of the release needs consent or is kept. */
async function precious(run: Run, doomed: readonly Live[], kept: readonly Live[]): Promise<Live[]> {
  const namespaces = new Set(doomed.flatMap(({ metadata }) => metadata.namespace ?? []));
  const claims = await mapParallel([...namespaces], (namespace) => unless([403], run.kube.list(CLAIM, namespace)));
  const manifests = [
    ...(await run.previous()).values(),
    ...(run.operation.request.payload ? (await run.desired()).values() : []),
  ];
  const marked = await readAll(
    run.kube,
    manifests.filter((object) => storesData(object) || whyKept(object)),
  );
  const all = [...kept, ...marked.values(), ...(await leftEarlier(run)), ...claims.flatMap((list) => list ?? [])];
  return [...new Map(all.map((live) => [idOf(live), live])).values()];
}

/** What the release has let go of, and is still there and precious. The record forgets the rest. */
async function leftEarlier({ kube, record }: Run): Promise<Live[]> {
  if (!record.left) return [];
  const lives = await mapParallel(Object.values(record.left), (ref) => unless([403], kube.getAnyVersion(ref)));
  const left = lives.filter((live) => live !== undefined).filter((live) => storesData(live) || whyKept(live));
  record.left = Object.fromEntries(left.map((live) => [idOf(live), refOf(live)]));
  return left;
}

async function leadsTo(
  run: Run,
  doomed: ReadonlySet<string>,
  { apiVersion, kind, name, uid }: api.OwnerReference,
  namespace: string | undefined,
  depth: number,
): Promise<boolean> {
  // A pod owns only the claims of its ephemeral volumes, which are meant to go with it.
  if (kind === 'Pod') return false;
  if (doomed.has(uid)) return true;
  if (depth === 0) return false;
  const ref = { apiVersion, kind, metadata: { name, namespace } };
  const owner = await run.recent(`owner ${uid}`, 5, () => unless([403], run.kube.get(ref)));
  for (const next of owner?.metadata.ownerReferences ?? []) {
    if (!owner || !(await leadsTo(run, doomed, next, namespace, depth - 1))) continue;
    run.warn(`Kubernetes deletes ${idOf(owner)} too, since its owner ${next.kind}/${next.name} goes`);
    await retainClaims(run, owner);
    return true;
  }
  return false;
}

/** Says whether the object can go without its controller making it the owner of its claims again. */
async function retainClaims(run: Run, live: Live): Promise<boolean> {
  if (!isKind(live, 'StatefulSet') || !valueAt(live.spec, 'volumeClaimTemplates')) return true;
  const { spec, status, metadata } = live as Controller;
  if (spec.persistentVolumeClaimRetentionPolicy?.whenDeleted === 'Delete') {
    await run.kube.patch(live, { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain' } } });
    return false;
  }
  return (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0) || run.seconds > POLICY_SECONDS;
}
