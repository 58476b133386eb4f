/** A deploy lists the edits made outside it that it undoes. */
import { idOf } from '../../model/kube/object';
import { driftOf, driftText, type Drift } from '../decide/drift';
import type { Live } from '../kube/types';
import type { Run } from './run';

/** Warns of the edits of an object that is about to be written, as far as `which` picks them and they are news. */
export async function warnOfUndoneEdits(
  run: Run,
  live: Live,
  which: (edit: Drift) => unknown = Boolean,
): Promise<void> {
  const id = idOf(live);
  const manifest = (await run.previous()).get(id);
  const drift = live.apiVersion === manifest?.apiVersion ? driftOf(live, manifest).filter(which) : [];
  const start = `${id}: the deploy undoes edits made outside it: `;
  const isKnown = (edit: Drift): boolean =>
    run.operation.warnings.some((warning) => warning.startsWith(start) && warning.includes(driftText([edit])));
  const news = drift.filter((edit) => !isKnown(edit));
  if (news.length > 0) run.warn(start + driftText(news));
}
