import type { KubeObject, StringMap } from '../../model/kube/object';
import { whyLeftOut, type Occasion } from '../../model/semantics/hooks';
import { messageOf } from '../../model/util/errors';
import { hideSecrets, oneLine } from '../decide/messages';
import { render, secretValues } from '../decide/render';
import { canRestore, isRestoring, tolerate } from '../decide/transitions';
import { selectorText, type Kube } from '../kube/client';
import { generalFix, hasStatus, isTransient, unless } from '../kube/errors';
import { Recent } from '../kube/recent';
import type { Node } from '../kube/types';
import type { AlarmReader } from '../signals/alarms';
import type { Control } from '../state/control';
import type { ProgressLog, WorkloadProgress } from '../progress';
import { LockLost } from '../state/lock';
import {
  revisionOf,
  type ObjectWrite,
  type Failure,
  type Operation,
  type Payload,
  type ReleaseRecord,
} from '../state/record';
import type { Snapshots, Store } from '../state/store';
import type { PhaseResult } from './result';

/** Does a phase's work. It is safe to run again. */
export type PhaseFunction = (run: Run) => Promise<PhaseResult>;

/** Ends a phase with a failure. */
export class Halt extends Error {
  public constructor(public readonly failure: Failure) {
    super(failure.cause);
  }
}

/** What a phase works with. Changes to `record` and `operation` are saved after each step. */
export class Run {
  /** What has been read lately. */
  public readonly answers = new Recent(() => this.kube.now());
  /** Whether another deploy is waiting for this interrupted one to end, and so decides what is pruned. */
  public isOverruled = false;
  private readonly payloads = new Map<string | undefined, Payload | undefined>();
  private readonly said = new Map<string, string>();
  private saved?: Snapshots;
  private rendered?: { from: string; objects: Map<string, KubeObject> };

  public constructor(
    public readonly kube: Kube,
    public readonly store: Store,
    public readonly record: ReleaseRecord,
    public readonly operation: Operation,
    private readonly log: ProgressLog,
    public readonly readAlarm?: AlarmReader,
  ) {}

  /** The release as its objects name it. */
  public get owner(): string {
    return `${this.store.release.namespace}/${this.store.release.name}`;
  }

  /** How long the phase has run. */
  public get seconds(): number {
    return (this.kube.now() - this.operation.since) / 1000;
  }

  /** The objects that the operation writes, with their ids. */
  public get changes(): [string, ObjectWrite][] {
    return Object.entries(this.operation.changes);
  }

  /** Whether this is the release's first deploy. Taking over workloads that run already is an upgrade. */
  public get occasion(): Occasion {
    const adopts = this.changes.some(([, { action, templateHash }]) => action === 'adopt' && templateHash);
    return this.record.current === undefined && !adopts ? 'install' : 'upgrade';
  }

  /** Whether the request's time is over. A restore gets as long again, and a stack's is bounded by its Lambda. */
  public get isLate(): boolean {
    const { request, startedAt } = this.operation;
    const { failAt = Infinity, hourLimited } = request;
    if (!isRestoring(this.operation)) return this.kube.now() >= failAt;
    return !hourLimited && this.kube.now() >= failAt + Math.max(failAt - startedAt, LEAST_RESTORE_MS);
  }

  /** The objects that the request asks for, without the hooks that no deploy runs. */
  public async payload(): Promise<Payload> {
    const payload = await this.stored(this.operation.request.payload);
    if (payload) return { ...payload, objects: payload.objects.filter((object) => !whyLeftOut(object)) };
    throw new Halt({ cause: 'the stored objects of this revision have been deleted', details: ['fix: deploy again'] });
  }

  /** The objects of the live revision. */
  public async livePayload(): Promise<Payload> {
    return (await this.stored(revisionOf(this.record, this.record.current)?.payload)) ?? { objects: [], secrets: {} };
  }

  /** The request's objects as they are sent to the cluster, by id. Callers share them, and must not edit them. */
  public async desired(): Promise<Map<string, KubeObject>> {
    const from = JSON.stringify([this.operation.addresses, this.operation.outsideHashes]);
    if (this.rendered?.from !== from)
      this.rendered = { from, objects: render(await this.payload(), this.owner, this.operation) };
    return this.rendered.objects;
  }

  /** Gives what `read` gave within the last `seconds`, or calls it. */
  public recent<T>(key: string, seconds: number, read: () => Promise<T>, version?: string): Promise<T> {
    return this.answers.get(key, seconds, read, version);
  }

  /** The live revision's objects as they were sent to the cluster, by id. */
  public previous(): Promise<Map<string, KubeObject>> {
    const { addresses, current } = this.record;
    const read = async (): Promise<Map<string, KubeObject>> =>
      render(await this.livePayload(), this.owner, { ...this.operation, addresses });
    return this.recent('previous', Infinity, read, String(current));
  }

  /** What the operation's objects were before it. They are kept here too, in case someone deletes their Secret. */
  public async snapshots(): Promise<Snapshots> {
    return (this.saved ??= await this.store.readSnapshots(this.operation.request.id));
  }

  /** Stores snapshots, beside the earlier ones or in their place. */
  public async addSnapshots(snapshots: Snapshots, keepEarlier = true): Promise<void> {
    const all = { ...(keepEarlier && (await this.snapshots())), ...snapshots };
    await this.store.writeSnapshots(this.operation.request.id, all);
    this.saved = all;
  }

  /** The nodes with these labels, where the caller may read them. A large cluster's take megabytes, so ask seldom. */
  public nodes(labels?: StringMap): Promise<Node[] | undefined> {
    return this.recent(`nodes ${JSON.stringify(labels)}`, NODE_LIST_SECONDS, () => listNodes(this.kube, labels));
  }

  /** What `rollsafe abort` and `rollsafe promote` have asked, up to a second ago. */
  public control(): Promise<Control> {
    return this.recent('control', 1, () => this.store.readControl(this.operation.request.id));
  }

  /** Reports progress, unless it is what was last said on this topic. */
  public say(topic: string, text: string, workload?: WorkloadProgress): void {
    // The time left changes with every look, and is no news.
    const news = JSON.stringify([text, { ...workload, secondsLeft: undefined }]);
    if (this.said.get(topic) !== news) this.log(`${topic}: ${text}`, workload);
    this.said.set(topic, news);
  }

  /** Adds a warning to the outcome. */
  public warn(text: string): void {
    if (!this.operation.warnings.includes(text)) this.operation.warnings.push(text);
  }

  /** Ends the phase with the failure, or only notes it where nothing may stop the operation. */
  public fail(failure: Failure): void {
    if (canRestore(this.operation)) throw new Halt(failure);
    tolerate(this.operation, failure);
  }

  /** Does something to one object. If the cluster refuses, it is a failure that names the object. */
  public async attempt<T>(id: string, work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof Halt || error instanceof LockLost || (isTransient(error) && !this.isOutOfPatience))
        throw error;
      this.fail({
        cause: `${id} ${isRestoring(this.operation) ? 'cannot be put back' : 'is rejected'}: ${oneLine(messageOf(error), 700)}`,
        details: fixFor(error),
      });
      return undefined;
    }
  }

  /** Whether errors that may pass have gone on for too long, as when a webhook stays down. */
  public get isOutOfPatience(): boolean {
    const trouble = this.kube.now() - (this.operation.troubleSince ?? Infinity);
    return trouble > PATIENCE_MS || (trouble >= 0 && this.isLate);
  }

  /** A payload as it is stored. */
  public async stored(key: string | undefined): Promise<Payload | undefined> {
    if (this.payloads.has(key)) return this.payloads.get(key);
    const payload = await this.store.readPayload(key);
    if (payload) hideSecrets(secretValues(render(payload, this.owner, this.operation).values()));
    this.payloads.set(key, payload);
    return this.payloads.get(key);
  }
}

const PATIENCE_MS = 180_000;
const LEAST_RESTORE_MS = 60_000;
const NODE_LIST_SECONDS = 30;

/** The cluster's nodes, where the caller may read them. */
export function listNodes(kube: Kube, matchLabels?: StringMap): Promise<Node[] | undefined> {
  // Version 0 is served from the API server's cache, which matters in a large cluster.
  const query = { resourceVersion: '0', labelSelector: selectorText({ matchLabels }) || undefined };
  return unless([403], kube.list<Node>({ apiVersion: 'v1', kind: 'Node' }, undefined, query));
}

function fixFor(error: unknown): string[] {
  if (hasStatus(error, 403) && /cannot \w+ resource/.test(error.message)) {
    return ['fix: keep the release within its namespace, or give its identity the right'];
  }
  const general = generalFix(error);
  if (general) return [general];
  if (hasStatus(error, 404) && /^namespaces /.test(error.message))
    return ['fix: add the Namespace to the release, or create it'];
  if (hasStatus(error, 404))
    return ["fix: check the apiVersion, or add the kind's CustomResourceDefinition to the release"];
  if (/immutable|may not change|updates to .* are forbidden/.test(messageOf(error))) {
    return ['fix: undo the edit, or give the object a new name, so that a new one replaces it'];
  }
  return [];
}
