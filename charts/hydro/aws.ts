/** `rollsafe/charts/hydro/aws`: the nodes and security-group rules of a Hydro on EKS. */
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { SynthError } from '../../lib/k8s';
import type { HydroNodeRoles } from './props';
import { MAX_STORAGE_THREADS, Port, ROUTING_THREADS, SCHEDULER_PORT_NAMES } from './topology';

type Tier = keyof HydroNodeRoles;
type RequiredTier = Exclude<Tier, 'ebs' | 'gpu' | 'benchmark'>;

/** The nodes of one tier, as `RoleCluster` takes them. */
export interface HydroRole {
  readonly instanceType: ec2.InstanceType;
  readonly minSize: number;
  readonly maxSize: number;
}

/** Upstream's sizes, in the instance families that followed its own. */
const INSTANCE_TYPES: Readonly<Record<Tier, string>> = {
  general: 'm5.xlarge',
  routing: 'r5.2xlarge',
  memory: 'r5.2xlarge',
  scheduler: 'c5.large',
  function: 'c5.2xlarge',
  ebs: 'r5.large',
  gpu: 'g4dn.xlarge',
  benchmark: 'm5.2xlarge',
};

const DEFAULT_COUNTS: Readonly<Record<RequiredTier, number>> = {
  general: 1,
  routing: 2,
  memory: 1,
  scheduler: 1,
  function: 3,
};

/**
 * The `roles` of a `RoleCluster` on which the chart's default pods fit.
 *
 * @param counts nodes for each tier; by default three function nodes, two routers, one of each other required tier
 */
export function hydroRoles<Given extends Tier = never>(
  counts?: Readonly<Record<Given, number>>,
): Record<RequiredTier | Given, HydroRole> {
  const roles = Object.entries<number>({ ...DEFAULT_COUNTS, ...counts }).map(([tier, size]) => {
    if (!Object.hasOwn(INSTANCE_TYPES, tier)) {
      throw new SynthError('hydroRoles', `${tier} is not a tier; use one of ${Object.keys(INSTANCE_TYPES).join(', ')}`);
    }
    return [tier, { instanceType: new ec2.InstanceType(INSTANCE_TYPES[tier as Tier]), minSize: size, maxSize: size }];
  });
  return Object.fromEntries(roles) as Record<RequiredTier | Given, HydroRole>;
}

/** Options of {@link allowHydroClients}. */
export interface HydroClientRuleOptions {
  /**
   * How many clients share one address, with `tid` from 0 up. Each listens on ports of its own.
   *
   * @default 10
   */
  readonly clientsPerHost?: number;
}

/** Beyond this, one client's storage port is another's router port. */
const MAX_CLIENTS_PER_HOST = Port.CLIENT_ROUTER_REPLY - Port.CLIENT_STORAGE_REPLY;

/**
 * Lets clients use Hydro. They dial storage nodes directly, and routers, storage and executors dial them back.
 *
 * @param cluster the cluster, whose security group is on its nodes
 * @param clients a security group, an instance, or an `ec2.Peer` whose own firewall you open yourself
 */
export function allowHydroClients(
  cluster: ec2.IConnectable & { readonly vpc: ec2.IVpc },
  clients: ec2.IConnectable,
  { clientsPerHost = 10 }: HydroClientRuleOptions = {},
): void {
  if (!(Number.isInteger(clientsPerHost) && clientsPerHost >= 1 && clientsPerHost <= MAX_CLIENTS_PER_HOST)) {
    throw new SynthError('allowHydroClients', `clientsPerHost is ${clientsPerHost}; use 1 to ${MAX_CLIENTS_PER_HOST}`);
  }
  const range = (first: number, count: number): ec2.Port => ec2.Port.tcpRange(first, first + count - 1);
  const nodes = cluster.connections;
  nodes.allowFrom(clients, range(Port.STORAGE, MAX_STORAGE_THREADS), 'Hydro clients read and write storage');
  nodes.allowTo(clients, range(Port.CLIENT_STORAGE_REPLY, clientsPerHost), 'Hydro storage answers clients');
  nodes.allowTo(clients, range(Port.CLIENT_ROUTER_REPLY, clientsPerHost), 'Hydro routers answer clients');
  nodes.allowTo(clients, range(Port.CLIENT_RESULT, clientsPerHost), 'Hydro executors send clients direct results');

  // The controller makes the load balancers' groups at deploy time, so these rules name the VPC instead.
  const vpc = ec2.Peer.ipv4(cluster.vpc.vpcCidrBlock);
  clients.connections.allowTo(vpc, range(Port.SCHEDULER, SCHEDULER_PORT_NAMES.length), 'Hydro function-service');
  clients.connections.allowTo(vpc, range(Port.KEY_LOOKUP, ROUTING_THREADS), 'Hydro routing-service');
}
