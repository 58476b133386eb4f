/** What a restore must bring back: the cluster before a run, less what others have changed since. */
import type { Cluster, Obj } from '../../support/api-server';
import { changeSince, snapshotOf, type Snapshot } from './oracle';

export class Baseline {
  public readonly objects: Snapshot;
  /** The pods, by uid. */
  public readonly pods: Map<string, Obj>;
  /** The ids of the objects that others have changed, made or deleted. */
  public readonly disturbed = new Set<string>();

  public constructor(private readonly cluster: Cluster) {
    this.objects = snapshotOf(cluster);
    this.pods = new Map(cluster.pods().map((pod) => [pod.metadata.uid, pod]));
  }

  /** Takes in what somebody else has done since the snapshot `earlier`. */
  public noteEditsSince(earlier: Snapshot) {
    const now = snapshotOf(this.cluster);
    for (const id of new Set([...earlier.keys(), ...now.keys()]))
      if (!earlier.has(id) || changeSince(earlier.get(id), now.get(id))) this.disturbed.add(id);
  }
}
