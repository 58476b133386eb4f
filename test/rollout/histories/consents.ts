/** The word `accept` consents to the loss of all the app's data, and `accept=db` to that of one part. */
import type { Obj } from '../../support/api-server';
import type { Words } from './app';
import { idOf } from './oracle';

export const PARTS: Record<string, string> = {
  data: 'PersistentVolumeClaim/default/data',
  team: 'Namespace/team',
  widget: 'CustomResourceDefinition/widgets.example.com',
  db: 'StatefulSet/default/db',
};

export function consentsOf({ accept }: Words) {
  return accept === 'true' ? Object.values(PARTS) : accept ? [PARTS[accept]] : [];
}

export function acceptFlags(words: Words) {
  return consentsOf(words).flatMap((id) => ['--accept', `data-deleted:${id}`]);
}

/** The id whose consent covers an object: a volume goes with its claim, and a StatefulSet's claims with that. */
export function consentFor(object: Obj) {
  const claim =
    object.kind === 'PersistentVolume'
      ? object.spec.claimRef.name
      : object.kind === 'PersistentVolumeClaim' && object.metadata.name;
  return claim ? (claim.startsWith('disk-db-') ? PARTS.db : PARTS[claim]) : idOf(object);
}
