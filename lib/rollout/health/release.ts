/** How a release's objects are doing now. `status` and the end of each deploy both ask here. */
import { idOf, isBuiltIn, isKind, valueAt, type KubeObject } from '../../model/kube/object';
import { isInstallOnly, isStep } from '../../model/semantics/hooks';
import { count } from '../../model/util/text';
import { strayCanaries, type StrayCanary } from '../canary/strays';
import { driftOf, driftText, matters, type Drift } from '../decide/drift';
import { expires } from '../decide/jobs';
import { balancerAddress, isLoadBalancer } from '../decide/load-balancers';
import { hideSecrets } from '../decide/messages';
import { isOwnedBy } from '../decide/ownership';
import { imagesOf } from '../decide/pull-pods';
import { render, secretValues } from '../decide/render';
import type { Kube } from '../kube/client';
import { readAll } from '../kube/read-all';
import { isConditionTrue, type Live, type Ref } from '../kube/types';
import { observeAll, runsOf, type Observed } from '../phases/observe';
import { revisionOf, type Operation, type ReleaseRecord, type Revision } from '../state/record';
import type { Store } from '../state/store';
import { cronJobState, type CronJob } from './cron-job';
import { customStateOf } from './custom';
import { handEditOf } from './edited-pod';
import { fatalFault, isLeaving, lateFault } from './pod';
import { progressOf, runsPods } from './workload';

/** One object's state. */
export interface ObjectHealth {
  readonly object: string;
  readonly healthy: boolean;
  readonly state: string;
  /** The images that its pods run, or those of its template while it has none. */
  readonly images: string[];
  /** How it differs from the live revision. */
  readonly drift: Drift[];
  /** Why it is not healthy: it is not as deployed, it does not work and will not, or it does not work yet. */
  readonly problem?: Problem;
}

type Problem = 'drift' | 'broken' | 'unready';
type Verdict = [state: string, problem?: Problem];

/** A release's state, in a word, and that of each of its objects. */
export interface ReleaseStatus {
  readonly state: 'healthy' | 'unhealthy' | 'not deployed' | 'in progress' | 'interrupted';
  readonly objects: ObjectHealth[];
}

/** A release is healthy when what runs is its live revision, and works. */
export async function statusOf(kube: Kube, store: Store, record: ReleaseRecord): Promise<ReleaseStatus> {
  const { current, operation, lease, inventory, addresses, unrestored } = record;
  const revision = revisionOf(record, current);
  const payload = await store.readPayload(revision?.payload);
  const owner = `${store.release.namespace}/${store.release.name}`;
  const manifests = render(payload ?? { objects: [], secrets: {} }, owner, { addresses, outsideHashes: {} });
  hideSecrets(secretValues(manifests.values()));
  // A delete that has failed has taken objects out of the inventory, and the live revision still needs them.
  const lost = [...manifests].filter(([id, object]) => !(id in inventory) && !isStep(object) && !isInstallOnly(object));
  const refs = [...Object.values(inventory), ...lost.map(([, object]) => object)];
  // A dropped object stays in the inventory while old pods use it, and is not missed once it has gone.
  const objects = (await healthOf(kube, owner, refs, manifests, operation)).filter(
    ({ object, state }) => !payload || manifests.has(object) || state !== 'missing',
  );
  if (revision && !payload) objects.push(lostHealth(store, revision));
  if (operation) return { objects, state: lease && lease.until > kube.now() ? 'in progress' : 'interrupted' };
  if (current === undefined) return { objects, state: 'not deployed' };
  objects.push(...(await strayCanaries(kube, refs)).map(strayHealth));
  return { objects, state: objects.every(({ healthy }) => healthy) && !unrestored ? 'healthy' : 'unhealthy' };
}

/** The state of each object. `manifests` say what they should be. */
export async function healthOf(
  kube: Kube,
  owner: string,
  refs: readonly Ref[],
  manifests: ReadonlyMap<string, KubeObject>,
  operation?: Operation,
): Promise<ObjectHealth[]> {
  const lives = await readAll(kube, refs);
  const observed = await observeAll(kube, [...lives.values()].filter(runsPods));
  const runs = await runsOf(
    kube,
    [...lives.values()].filter((live) => isKind(live, 'CronJob')),
  );
  return refs.map((ref) => {
    const object = idOf(ref);
    const [live, manifest, seen] = [lives.get(object), manifests.get(object), asHeld(observed.get(object), operation)];
    const isCompared = live && manifest && !isStep(manifest) && !isInstallOnly(manifest) && isOwnedBy(live, owner);
    const drift = isCompared && live.apiVersion === manifest.apiVersion ? driftOf(live, manifest) : [];
    const [working, fault] = live ? presentState(live, owner, seen, runs.get(object), kube.now()) : absent(manifest);
    const state = drift.length > 0 ? `${working}; not as deployed: ${driftText(drift)}` : working;
    const problem = drift.some(matters) ? 'drift' : fault;
    const running = seen?.pods.filter((pod) => !isLeaving(pod)).flatMap(imagesOf) ?? [];
    const images = running.length > 0 ? [...new Set(running)] : imagesOf(live);
    return { object, healthy: !problem, state, images, drift, problem };
  });
}

/** A DaemonSet has its old template during its canary, which would make the new pods count as the old ones. */
function asHeld(seen: Observed | undefined, operation: Operation | undefined): Observed | undefined {
  if (seen?.workload.kind !== 'DaemonSet' || operation?.phase !== 'canary') return seen;
  return { ...seen, revision: operation.canaries?.[idOf(seen.workload)]?.revision ?? seen.revision };
}

function lostHealth(store: Store, { number, payload }: Revision): ObjectHealth {
  const state = `missing, so nothing can be compared with revision ${number}, which it held; deploy again`;
  return { object: store.payloadId(payload), healthy: false, state, images: [], drift: [], problem: 'drift' };
}

function strayHealth({ workload, set }: StrayCanary): ObjectHealth {
  const state = `a canary of ${workload} that an earlier run has left; the next deploy deletes it`;
  return { object: idOf(set), healthy: false, state, images: imagesOf(set), drift: [], problem: 'drift' };
}

function absent(manifest: KubeObject | undefined): Verdict {
  if (manifest && isStep(manifest)) return ['not run'];
  // A revision goes live only once its Jobs have succeeded.
  if (manifest && expires(manifest)) return ['complete, and expired'];
  return manifest && isInstallOnly(manifest) ? ['not installed'] : ['missing', 'drift'];
}

function presentState(
  live: Live,
  owner: string,
  seen: Observed | undefined,
  runs: Observed[] = [],
  now: number,
): Verdict {
  if (!isOwnedBy(live, owner)) return isStep(live) ? ['not run'] : ['no longer belongs to this release', 'drift'];
  if (live.metadata.deletionTimestamp && !expires(live)) return ['being deleted', 'drift'];
  if (seen) return podsState(seen, now);
  if (isLoadBalancer(live)) return [balancerAddress(live) ?? 'no load balancer address'];
  if (isKind(live, 'Ingress')) return [balancerAddress(live) ?? 'present'];
  if (isKind(live, 'PersistentVolumeClaim') && valueAt(live.status, 'phase') === 'Lost')
    return ['its volume is lost', 'broken'];
  if (isKind(live, 'CronJob')) {
    const [healthy, state] = cronJobState(live as CronJob, runs);
    return [state, healthy ? undefined : 'unready'];
  }
  if (isBuiltIn(live)) return ['present'];
  const { state, text } = customStateOf(live);
  return state === 'stalled' || state === 'reconciling' ? [text, 'unready'] : [text];
}

function podsState(seen: Observed, now: number): Verdict {
  const { workload } = seen;
  const { done, failure, text, desired, fresh, mark } = progressOf(seen, { startedAt: Infinity, now });
  if (failure) return [failure, 'unready'];
  if (workload.kind === 'Job' || isStep(workload)) return [text, done || isStep(workload) ? undefined : 'unready'];
  if (workload.kind === 'Pod' && seen.pods[0]?.status?.phase === 'Succeeded') return [text];
  if (mark < 0) return [text, 'unready'];

  const pods = seen.pods.filter((pod) => !isLeaving(pod));
  const unready = pods.filter((pod) => !isConditionTrue(pod, 'Ready'));
  const broken = unready.find((pod) => fatalFault(pod));
  const pod = broken ?? unready[0];
  const edited = pods.find((each) => workload.kind !== 'Pod' && handEditOf(each, workload));
  const old = pods.length - fresh.length;
  const state = [
    `${pods.length - unready.length} of ${count(desired, 'pod')} ready`,
    workload.spec.paused === true && 'paused, so its pods may be of an old revision',
    old > 0 && `${old} on an old revision`,
    edited && `pod ${edited.metadata.name}: ${handEditOf(edited, workload)}`,
    pod && `pod ${pod.metadata.name}: ${(fatalFault(pod) ?? lateFault(pod)).cause}`,
  ].filter(Boolean);
  // Old pods are in order only where the manifest holds them back.
  const isShort = pod !== undefined || edited !== undefined || pods.length < desired || (old > 0 && !done);
  if (broken && !edited) return [state.join('; '), 'broken'];
  return [state.join('; '), isShort ? 'unready' : undefined];
}
