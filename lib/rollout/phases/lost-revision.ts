/** Someone may delete the Secret that holds the live revision, as when making room under a quota. */
import type { KubeObject } from '../../model/kube/object';
import { isOwnedBy } from '../decide/ownership';
import { restorePointOf } from '../decide/restore-point';
import { readAll } from '../kube/read-all';
import { revisionOf, type Revision } from '../state/record';
import type { Run } from './run';

/** Where the live revision is lost, the objects that the request drops as the cluster has them, for the rules to judge. */
export async function droppedFromLostRevision(run: Run): Promise<KubeObject[]> {
  const lost = await lostRevision(run);
  if (!lost) return [];
  run.warn(
    `${run.store.payloadId(lost.payload)}, which held revision ${lost.number}, has been deleted, so the edits that this deploy undoes are not listed`,
  );
  const desired = await run.desired();
  const dropped = Object.entries(run.record.inventory).flatMap(([id, ref]) => (desired.has(id) ? [] : [ref]));
  const lives = [...(await readAll(run.kube, dropped)).values()];
  return lives.filter((live) => isOwnedBy(live, run.owner)).map((live) => restorePointOf(live, live));
}

/** A deploy with nothing to change makes no revision, and has the objects of the live one. */
export async function storeLostRevision(run: Run): Promise<void> {
  const lost = run.operation.unchanged ? await lostRevision(run) : undefined;
  const payload = lost && (await run.stored(run.operation.request.payload));
  if (lost && payload)
    await run.attempt(run.store.payloadId(lost.payload), () => run.store.writePayload(lost.payload, payload));
}

async function lostRevision(run: Run): Promise<Revision | undefined> {
  const live = revisionOf(run.record, run.record.current);
  return live && !(await run.stored(live.payload)) ? live : undefined;
}
