/** What the engine keeps in the cluster for each release: a stored format. Times are the API server's, in ms. */
import type { KubeObject, StringMap } from '../../model/kube/object';
import type { RevisionObjects } from '../../model/semantics/unpinned';
import type { Canary } from '../canary/state';
import type { Ref } from '../kube/types';

/** A release's name, and the namespace that holds its record. */
export interface ReleaseId {
  readonly name: string;
  readonly namespace: string;
}

/** The objects of a revision. */
export interface Payload extends RevisionObjects {
  /** As written: with address placeholders, and without the values from Secrets Manager. */
  readonly objects: KubeObject[];
  /** The values from Secrets Manager, in base64, by Secret id and key. */
  readonly secrets: Record<string, StringMap>;
}

/** What a caller wants done. It is small: the objects are stored apart. */
export interface Request {
  /** The same id again gets the same outcome. */
  readonly id: string;
  readonly action: 'apply' | 'delete';
  /** Who asked, for the history. */
  readonly by: string;
  /** The git commit of the objects, with `-dirty` if they differ from it. */
  readonly commit?: string;
  /** The key of the stored {@link Payload}. */
  readonly payload?: string;
  /** The hash of the payload's objects. */
  readonly sourceHash?: string;
  readonly accept: string[];
  readonly adopt?: boolean;
  /** The stack and logical id of the resource that asks. */
  readonly holder?: string;
  /** The stack is rolling back. */
  readonly stackRollback?: boolean;
  /** No gate stops it: what would be a failure is a warning, and nothing is restored. */
  readonly forced?: boolean;
  /** The earlier revision to which it returns, or 0 for the time before the first. */
  readonly returnsTo?: number;
  /** When to stop waiting and fail. */
  readonly failAt?: number;
  /** Whether `failAt` comes from CloudFormation's hour. */
  readonly hourLimited?: boolean;
}

/** The phases of an operation. See `decide/transitions.ts` for their order. */
export type Phase =
  | 'check'
  | 'prepare'
  | 'pull'
  | 'services'
  | 'config'
  | 'before-steps'
  | 'canary'
  | 'apply'
  | 'repair'
  | 'watch'
  | 'retire'
  | 'steps'
  | 'verify'
  | 'prune'
  | 'revert'
  | 'settle'
  | 'restore-steps'
  | 'clean'
  | 'remove';

/** The phases that write the release's objects. */
export type Stage = Extract<Phase, 'prepare' | 'services' | 'config' | 'canary' | 'apply'>;

/** An object that an operation writes. */
export interface ObjectWrite {
  readonly ref: Ref;
  readonly action: 'create' | 'update' | 'adopt';
  readonly stage: Stage;
  /** Whether to wait for its pods. */
  watch?: boolean;
  /** Whether it gets new pods. */
  restarts?: boolean;
  /** The hash of the pod template that it had. */
  readonly templateHash?: string;
  /** Whether it is a Job that is written without its `ttlSecondsAfterFinished` until the revision is live. */
  readonly holdsTtl?: boolean;
  /** The uid of the finished Job that has its name, and is deleted first. */
  readonly replaces?: string;
  /** Images that it did not have. */
  readonly newImages?: string[];
  /** The address of a load balancer that this change replaces. */
  readonly staleAddress?: string;
}

/** Why an operation failed. */
export interface Failure {
  /** One line: the object and the cause. */
  readonly cause: string;
  /** Pod, node, fix, log lines and events. */
  readonly details: string[];
}

/** A request being carried out. It holds all that a later run needs to go on. */
export interface Operation {
  readonly request: Request;
  readonly revision: number;
  readonly startedAt: number;
  phase: Phase;
  /** When the phase began, or was last taken up after an interruption. Deadlines count from here. */
  since: number;
  /** Since when the phase has met errors that may pass. */
  troubleSince?: number;
  /** By object id. */
  changes: Record<string, ObjectWrite>;
  /** Ids of objects that can be checked only once their prerequisites exist. */
  deferred: string[];
  /** Ids of objects that a forced operation leaves alone. */
  skipped: string[];
  /** The stages that have begun, and so may need undoing. */
  reached: Stage[];
  /** Addresses: a Service's by `NAMESPACE/NAME`, and an Ingress's by `Ingress/NAMESPACE/NAME`. */
  addresses: StringMap;
  /** For each load balancer that is written, by object id: its newest event and its settings before the write. */
  loadBalancers?: Record<string, { lastEvent: number; fieldsHash: string }>;
  /** Hashes of config that pods read and the release does not hold, by object id. */
  outsideHashes: StringMap;
  /** Ids of workloads whose new pods must carry a readiness gate. */
  gated: string[];
  /** The furthest that each workload or step has come in this phase, and when. */
  progress: Record<string, { mark: number; at: number }>;
  /** The parts of this phase's work that are over, such as pulls and steps. */
  finished: string[];
  /** Set when the check finds nothing to write, so that no revision is made. */
  unchanged?: boolean;
  /** Ids of workloads that were short of ready pods before anything was written. */
  alreadyBroken?: string[];
  /** Ids of new objects that the restore has left in the cluster, since deleting them needs consent. */
  kept?: string[];
  /** The pods that started with config which the restore puts back: the id of that config, by the pod's uid. */
  stalePods?: StringMap;
  /** The replicas that workloads had before they got an autoscaler, by id. */
  replicasBefore?: Record<string, number>;
  /** The workloads that go through stages, by id. */
  canaries?: Record<string, Canary>;
  /** The id of the workload whose canary steps are running. */
  canaryStepsOf?: string;
  failure?: Failure;
  /** What kept the restore from being whole. */
  obstacles: string[];
  warnings: string[];
}

/** How a request ended. */
export type Result = 'deployed' | 'unchanged' | 'deleted' | 'refused' | 'restored' | 'failed';

/** How a request ended, and why. */
export interface Outcome {
  readonly requestId: string;
  readonly result: Result;
  /** For a failure, the cause comes first. */
  readonly message: string;
  readonly warnings: string[];
}

/** An entry of the history. */
export interface Revision {
  readonly number: number;
  readonly requestId: string;
  readonly payload: string;
  readonly sourceHash: string;
  readonly by: string;
  readonly commit?: string;
  readonly time: number;
  readonly result: Result;
  /** What changed, or the cause of the failure. */
  readonly summary: string;
  /** Ids of the objects that it adopted. */
  readonly adopted: string[];
}

/** A CloudFormation resource that stands for the release. */
export interface StackOwner {
  readonly id: string;
  /** The revision that the stack believes in. */
  readonly revision: number;
  readonly sourceHash: string;
  /** The revision that was live when the resource was created. */
  readonly inherited?: number;
}

/** The right to work on a release. */
export interface Lease {
  readonly requestId: string;
  readonly by: string;
  /** The process at work. Between a Lambda's polls there is none, and the lease waits for the same request. */
  readonly runner?: string;
  readonly until: number;
}

/** A release. */
export interface ReleaseRecord {
  /** The number of the live revision. */
  current?: number;
  revisions: Revision[];
  /** The objects that it owns, by id. */
  inventory: Record<string, Ref>;
  /** The live revision's addresses, with the keys of an operation's. */
  addresses: StringMap;
  holders: StackOwner[];
  /** Of the latest requests. */
  outcomes: Outcome[];
  /** The objects that it has left in the cluster, by id. No later deletion may take one with it, as its owner. */
  left?: Record<string, Ref>;
  /** What the last restore could not put back, until a deploy succeeds. */
  unrestored?: string[];
  operation?: Operation;
  lease?: Lease;
}

/** A release that has never been deployed. */
export function emptyRecord(): ReleaseRecord {
  return { revisions: [], inventory: {}, addresses: {}, holders: [], outcomes: [] };
}

/** The revision of a number, while the history keeps it. */
export function revisionOf(record: ReleaseRecord, number: number | undefined): Revision | undefined {
  return record.revisions.find((revision) => revision.number === number);
}

/** Whether the request got what it asked for. */
export function succeeded({ result }: Pick<Outcome, 'result'>): boolean {
  return result === 'deployed' || result === 'unchanged' || result === 'deleted';
}
