import { ApiObject } from 'cdk8s';
import type * as kplus from 'cdk8s-plus-27';

const RBAC = 'rbac.authorization.k8s.io';

/** Lets a service account read this one Deployment, which is all that the barrier needs. */
export function grantBarrierAccess(deployment: kplus.Deployment, account: kplus.IServiceAccount): void {
  const metadata = { name: `${deployment.name}-drain`, namespace: deployment.metadata.namespace };
  new ApiObject(deployment, 'BarrierRole', {
    apiVersion: `${RBAC}/v1`,
    kind: 'Role',
    metadata,
    rules: [{ apiGroups: ['apps'], resources: ['deployments'], resourceNames: [deployment.name], verbs: ['get'] }],
  });
  new ApiObject(deployment, 'BarrierRoleBinding', {
    apiVersion: `${RBAC}/v1`,
    kind: 'RoleBinding',
    metadata,
    roleRef: { apiGroup: RBAC, kind: 'Role', name: metadata.name },
    // Without a namespace, a subject is in the binding's own.
    subjects: [{ kind: 'ServiceAccount', name: account.name, namespace: metadata.namespace }],
  });
}
