/** Reads many objects in few requests. */
import { idOf } from '../../model/kube/object';
import { groupBy } from '../../model/util/maps';
import { mapParallel } from '../../model/util/parallel';
import type { Kube } from './client';
import { ApiError, isTransient } from './errors';
import type { Live, Ref } from './types';

/** From this many objects of a kind on, a list is cheaper than a request for each. */
export const WORTH_A_LIST = 8;
/** A list is given up when it holds this many times more objects than are wanted, unless they are small. */
const MOST_SURPLUS = 4;

/**
 * The objects that lists can give, by id; `undefined` for one that does not exist. The others are left out of the
 * map, for the caller to get one by one.
 */
export async function listAll(kube: Kube, refs: readonly Ref[]): Promise<Map<string, Live | undefined>> {
  const found = new Map<string, Live | undefined>();
  const listInto = async (wanted: Ref[], namespace: string | undefined): Promise<void> => {
    const [first] = wanted;
    if (!first || wanted.length < WORTH_A_LIST) return;
    const items = await kube.listUpTo(first, namespace, wanted.length * MOST_SURPLUS).catch((error: unknown) => {
      // The caller may be allowed to get what it cannot list, and the kind may not be served yet.
      if (error instanceof ApiError && !isTransient(error)) return undefined;
      throw error;
    });
    if (!items) return;
    const byId = new Map(items.map((item) => [idOf(item), item]));
    for (const ref of wanted) found.set(idOf(ref), byId.get(idOf(ref)));
  };
  await mapParallel([...groupBy(refs, ({ apiVersion, kind }) => `${apiVersion} ${kind}`).values()], async (ofKind) => {
    const byNamespace = [...groupBy(ofKind, ({ metadata }) => metadata.namespace ?? '')];
    if (byNamespace.length >= WORTH_A_LIST) await listInto(ofKind, undefined);
    for (const [namespace, wanted] of byNamespace) {
      if (!wanted.every((ref) => found.has(idOf(ref)))) await listInto(wanted, namespace || undefined);
    }
  });
  return found;
}

/** Gives each of the objects as the cluster had it at about the time of this call, or `undefined` if it is absent. */
export async function readerOf(kube: Kube, refs: readonly Ref[]): Promise<(ref: Ref) => Promise<Live | undefined>> {
  const listed = await listAll(kube, refs);
  return async (ref) => (listed.has(idOf(ref)) ? listed.get(idOf(ref)) : kube.getAnyVersion(ref));
}

/** The objects that exist, by id. */
export async function readAll(kube: Kube, refs: readonly Ref[]): Promise<Map<string, Live>> {
  const read = await readerOf(kube, refs);
  const entries = await mapParallel(refs, async (ref) => [idOf(ref), await read(ref)] as const);
  return new Map(entries.flatMap(([id, live]) => (live ? [[id, live] as const] : [])));
}
