import * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import type { IRoleCluster } from '../cluster-base';

/** A role for the deploy Lambda, with no rights yet beyond running in the cluster's VPC where it must. */
export function deployRole(scope: Construct, cluster: IRoleCluster): iam.Role {
  const inVpc = iam.ManagedPolicy.fromAwsManagedPolicyName('service-role/AWSLambdaVPCAccessExecutionRole');
  return new iam.Role(scope, 'Role', {
    assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
    managedPolicies: cluster.network ? [inVpc] : [],
  });
}
