/** What earlier runs made for a while and did not remove, as after a refused delete or the loss of the record. */
import { idOf, isKind } from '../../model/kube/object';
import { messageOf } from '../../model/util/errors';
import { hashOf } from '../../model/util/hash';
import { mapParallel } from '../../model/util/parallel';
import { strayCanaries, strayCopies } from '../canary/strays';
import { removeReplicaSet } from '../canary/holds/replica-set';
import { oneLine } from '../decide/messages';
import { PULL_LABEL } from '../decide/pull-pods';
import { runsPods } from '../health/workload';
import { hasStatus, unless } from '../kube/errors';
import type { Live, Pod, Ref } from '../kube/types';
import { POD } from './observe';
import type { Run } from './run';

const SWEPT = 'leftovers removed';

/** Removes, once in a phase, the release's pull pods and other runs' canaries and copies of config. A refusal only warns. */
export async function removeLeftovers(run: Run): Promise<void> {
  if (run.operation.finished.includes(SWEPT)) return;
  const refs = await objectsOf(run);
  const { id } = run.operation.request;
  const canaries = (await strayCanaries(run.kube, refs, id)).map(({ set }) => set);
  const copies = await strayCopies(run.kube, refs, id);
  await mapParallel([...(await pullPods(run)), ...canaries, ...copies], async (live) => {
    const refusal = await refusalOf(remove(run, live));
    if (refusal) run.warn(`the temporary ${idOf(live)} could not be deleted: ${refusal}; the next deploy tries again`);
    else if (canaries.includes(live)) run.warn(`${idOf(live)}, a canary that an earlier run had left, is deleted`);
  });
  run.operation.finished.push(SWEPT);
}

/** Deletes the release's pull pods. One that cannot be deleted is left to {@link removeLeftovers}. */
export async function removePullPods(run: Run): Promise<void> {
  await mapParallel(await pullPods(run), (pod) => refusalOf(remove(run, pod)));
}

/** The release's pull pods. */
export async function pullPods(run: Run): Promise<Pod[]> {
  const makers = (await objectsOf(run)).filter((ref) => runsPods(ref) || isKind(ref, 'CronJob'));
  const labelSelector = `${PULL_LABEL}=${hashOf(run.owner)}`;
  const lists = await mapParallel([...new Set(makers.map(({ metadata }) => metadata.namespace))], (namespace) =>
    unless([403], run.kube.list<Pod>(POD, namespace, { labelSelector })),
  );
  return lists.flatMap((list) => list ?? []);
}

/** What the release has, and what the request asks for and may write. */
async function objectsOf(run: Run): Promise<Ref[]> {
  const asked = run.operation.request.payload ? (await run.desired()).values() : [];
  const byId = new Map([...Object.values(run.record.inventory), ...asked].map((ref) => [idOf(ref), ref]));
  for (const id of run.operation.skipped) byId.delete(id);
  return [...byId.values()];
}

function remove(run: Run, live: Live): Promise<void> {
  if (isKind(live, 'ReplicaSet')) return removeReplicaSet(run, live);
  return run.kube.delete(live, isKind(live, 'Pod') ? { gracePeriodSeconds: 0 } : {});
}

async function refusalOf(deletion: Promise<void>): Promise<string | undefined> {
  try {
    await deletion;
    return undefined;
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    return oneLine(messageOf(error));
  }
}
