/** The software that a `RoleCluster` runs for its workloads. */
import * as eks from 'aws-cdk-lib/aws-eks-v2';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct, IConstruct } from 'constructs';
import { ROLE_LABEL } from '../../k8s/node-role';
import { podIdentityPrincipal } from './pod-identity';

/** Pod networking, with its own IAM role so that nodes need no rights over network interfaces. Nodes wait for it. */
export function addPodNetwork(scope: Construct, cluster: eks.Cluster): IConstruct {
  const role = new iam.Role(scope, 'PodNetworkRole', {
    assumedBy: podIdentityPrincipal(),
    managedPolicies: [iam.ManagedPolicy.fromAwsManagedPolicyName('AmazonEKS_CNI_Policy')],
  });
  const addon = new eks.CfnAddon(scope, 'PodNetwork', {
    clusterName: cluster.clusterName,
    addonName: 'vpc-cni',
    // EKS has installed an unmanaged copy with the cluster.
    resolveConflicts: 'OVERWRITE',
    podIdentityAssociations: [{ serviceAccount: 'aws-node', roleArn: role.roleArn }],
  });
  if (cluster.eksPodIdentityAgent) addon.node.addDependency(cluster.eksPodIdentityAgent);
  return addon;
}

/** What autoscalers read CPU and memory use from. */
export function addMetricsServer(scope: Construct, cluster: eks.Cluster): IConstruct {
  return new eks.CfnAddon(scope, 'MetricsServer', { clusterName: cluster.clusterName, addonName: 'metrics-server' });
}

/** The AWS Load Balancer Controller, which also makes each load balancer's security-group rules. */
export function addLoadBalancerController(
  scope: Construct,
  cluster: eks.Cluster,
  options: Partial<eks.AlbControllerOptions> = {},
): IConstruct {
  return new eks.AlbController(scope, 'LoadBalancerController', {
    cluster,
    version: eks.AlbControllerVersion.V3_2_2,
    repository: 'public.ecr.aws/eks/aws-load-balancer-controller',
    ...options,
    additionalHelmChartValues: {
      // By default, pods made while the controller is down silently get no readiness gate.
      podMutatorWebhookConfig: { failurePolicy: 'Fail' },
      podDisruptionBudget: { maxUnavailable: 1 },
      ...options.additionalHelmChartValues,
    },
  });
}

/** What offers GPUs to pods. The node image has the driver, but not this. */
export function addGpuPlugin(scope: Construct, cluster: eks.Cluster): IConstruct {
  return new eks.HelmChart(scope, 'GpuPlugin', {
    cluster,
    repository: 'https://nvidia.github.io/k8s-device-plugin',
    chart: 'nvidia-device-plugin',
    release: 'nvidia-device-plugin',
    version: '0.19.3',
    namespace: 'kube-system',
    values: { tolerations: [ROLE_LABEL, 'nvidia.com/gpu'].map((key) => ({ key, operator: 'Exists' })) },
  });
}
