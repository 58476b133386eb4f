/** A release's manifests as the next deploy will find them, for `plan --live`. It only reads. */
import { Annotation, annotationOf, isShared } from '../model/formats/annotations';
import { idOf, isKind, isWorkload, podTemplateOf, type KubeObject } from '../model/kube/object';
import { isInstallOnly, isStep, whyLeftOut } from '../model/semantics/hooks';
import { whyKept } from '../model/semantics/retention';
import { pinsTakenAsLive, withPins, type LockUse } from '../model/semantics/unpinned';
import { mapParallel } from '../model/util/parallel';
import { strayCanaries, type StrayCanary } from './canary/strays';
import { asFound } from './decide/drift';
import { expires } from './decide/jobs';
import { isOwnedBy, OWNER } from './decide/ownership';
import { configHash, configRef, fillSecret, outsideConfigIds, render } from './decide/render';
import { restorePointOf } from './decide/restore-point';
import { fateOf } from './decide/stopped';
import { touched } from './decide/transitions';
import { handEditOf, holdsData } from './health/edited-pod';
import { isLeaving } from './health/pod';
import type { Kube } from './kube/client';
import { unless } from './kube/errors';
import { readAll } from './kube/read-all';
import type { Live } from './kube/types';
import { observeAll } from './phases/observe';
import { revisionOf, type Payload, type ReleaseId, type ReleaseRecord } from './state/record';
import { Store } from './state/store';

/** One object of a release. */
export interface FoundObject {
  /** Its manifest, with every edit that a deploy would undo; `undefined` if a deploy would make it anew. */
  readonly object: KubeObject | undefined;
  /** The same without the lock file's digests that it was left without, which `object` has. */
  readonly unpinned?: KubeObject;
  /** Its manifest as it was deployed. */
  readonly deployed: KubeObject;
  /** Its pods that were edited by hand and that a deploy replaces, each with the edit. */
  readonly editedPods: { pod: string; cause: string }[];
  /** What a deploy must deal with first, which the manifest does not show. */
  readonly obstacle?: string;
  /** Whether it is marked to be kept, also if only by hand. */
  readonly isKept?: boolean;
}

/** What a plan needs to know of some releases. */
export interface FoundReleases {
  /** Their objects, by id. */
  readonly objects: Map<string, FoundObject>;
  /** Their runs that have not ended, and what the next deploy first does about each. */
  readonly unfinished: { release: string; message: string }[];
}

/** The releases that own these live objects, and the `named` one, as far as their records may be read. */
export async function findReleases(
  kube: Kube,
  lives: readonly KubeObject[],
  lockUse?: LockUse,
  named?: ReleaseId,
): Promise<FoundReleases> {
  const owners = new Set(lives.flatMap((live) => annotationOf(live, OWNER) ?? []));
  if (named) owners.add(`${named.namespace}/${named.name}`);
  const found: FoundReleases = { objects: new Map(), unfinished: [] };
  for (const release of owners) {
    const [, namespace, name] = /^([a-z0-9-]+)\/([a-z0-9-]+)$/.exec(release) ?? [];
    const store = namespace && name ? new Store(kube, { name, namespace }) : undefined;
    const record = store && (await unless([403], store.readRecord()))?.record;
    if (!store || !record) continue;
    if (record.operation) found.unfinished.push({ release, message: fateOf(record.operation) });
    for (const entry of (await unless([403], findObjects(kube, store, record, lives, lockUse))) ?? [])
      found.objects.set(...entry);
  }
  return found;
}

/** The objects of the live revision, and those that it has dropped and a later deploy is still to prune. */
async function findObjects(
  kube: Kube,
  store: Store,
  record: ReleaseRecord,
  planned: readonly KubeObject[],
  lockUse?: LockUse,
): Promise<[string, FoundObject][]> {
  const owner = `${store.release.namespace}/${store.release.name}`;
  if (record.current === undefined) return [];
  const stored = await store.readPayload(revisionOf(record, record.current)?.payload);
  const payload = stored ?? { objects: [], secrets: {} };

  const recorded = payload.objects.filter((object) => !isShared(object));
  // If someone has deleted the revision, the inventory still tells what the input drops.
  const ids = new Set((stored?.objects ?? planned).map(idOf));
  const unpruned = Object.entries(record.inventory).flatMap(([id, ref]) => (ids.has(id) ? [] : [ref]));
  const lives = await readAll(kube, [...recorded, ...unpruned]);
  const sources = [
    ...recorded,
    ...unpruned
      .flatMap((ref) => lives.get(idOf(ref)) ?? [])
      .map((live) => restorePointOf(live, live))
      .map(withoutOwner),
  ];
  const workloads = [...lives.values()].filter(isWorkload);
  const observed = await unless(
    [403],
    observeAll(
      kube,
      workloads.filter((live) => !holdsData(live)),
    ),
  );
  const strays = record.operation ? [] : await strayCanaries(kube, workloads);
  const rendered = await renderNow(kube, payload, owner, record);
  // The engine owns these objects' fields with other values than the live revision's.
  const unsure = new Set(record.operation ? touched(record.operation).map(([id]) => id) : []);
  for (const text of record.unrestored ?? []) unsure.add(text.split(' ')[0] ?? '');

  return sources.flatMap((source): [string, FoundObject][] => {
    const id = idOf(source);
    const live = lives.get(id);
    const withLockedImages = (object: KubeObject): Omit<FoundObject, 'editedPods'> => ({
      deployed: source,
      object,
      ...(lockUse && { object: withPins(object, pinsTakenAsLive(payload, source, lockUse)), unpinned: object }),
    });
    const isAsRecorded = isStep(source) || whyLeftOut(source) || (live ? isInstallOnly(source) : expires(source));
    if (isAsRecorded) return [[id, { ...withLockedImages(source), editedPods: [] }]];
    if (!live) return [[id, { object: undefined, deployed: source, editedPods: [] }]];
    if (unsure.has(id) || !isOwnedBy(live, owner)) return [];
    const editedPods = (observed?.get(id)?.pods ?? []).flatMap((pod) => {
      const cause = isLeaving(pod) ? undefined : handEditOf(pod, live);
      return cause ? [{ pod: pod.metadata.name, cause }] : [];
    });
    return [
      [
        id,
        {
          ...withLockedImages(manifestFound(live, source, rendered.get(id))),
          editedPods,
          obstacle: obstacleOf(live, strays),
          isKept: whyKept(live) !== undefined,
        },
      ],
    ];
  });
}

function obstacleOf(live: Live, strays: StrayCanary[]): string | undefined {
  if (live.metadata.deletionTimestamp)
    return 'it is being deleted; this deploy waits for that and makes it anew, or fails if it stays';
  const stray = strays.find(({ workload }) => workload === idOf(live));
  return stray && `an earlier run has left its canary ${idOf(stray.set)}, which this deploy deletes`;
}

function withoutOwner(object: KubeObject): KubeObject {
  const { [OWNER]: _, ...annotations } = object.metadata.annotations ?? {};
  return { ...object, metadata: { ...object.metadata, annotations } };
}

function manifestFound(live: Live, source: KubeObject, rendered: KubeObject | undefined): KubeObject {
  const applied = structuredClone(source);
  if (isKind(applied, 'Secret')) fillSecret(applied);
  const found = asFound(live, applied);
  // Config outside the release has changed, and only the hash in the pod template shows that the pods will restart.
  const [had, gets] = [live, rendered].map(
    (object) => object && podTemplateOf(object)?.metadata?.annotations?.[Annotation.DEPLOY_HASH],
  );
  const template = podTemplateOf(found);
  if (template && had !== undefined && had !== gets) {
    template.metadata = {
      ...template.metadata,
      annotations: { ...template.metadata?.annotations, [Annotation.DEPLOY_HASH]: had },
    };
  }
  return found;
}

/** The live revision as a deploy would send it now. */
async function renderNow(
  kube: Kube,
  payload: Payload,
  owner: string,
  { addresses }: ReleaseRecord,
): Promise<Map<string, KubeObject>> {
  const ids = outsideConfigIds(payload.objects, true);
  const hashes = await mapParallel(ids, async (id) => [id, configHash(await kube.get(configRef(id)))] as const);
  return render(payload, owner, { addresses, outsideHashes: Object.fromEntries(hashes) });
}
