// A user's app: a platform stack and two team stacks. It is built against the installed package.
import { App, Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as cdk8s from 'cdk8s';
import * as kplus from 'cdk8s-plus-27';
import { Policy, Release, RoleCluster, RollingDeployment, TeamNamespace } from 'rollsafe';

const app = new App();
new Policy({ allowedRegistries: ['example.com'], minAvailable: 1 }).applyTo(app);

const platform = new Stack(app, 'Platform');
const cluster = new RoleCluster(platform, 'Cluster', {
  roles: { general: { instanceType: new ec2.InstanceType('m7i.large'), minSize: 3 } },
});

for (const name of ['payments', 'shop']) {
  const team = new TeamNamespace(platform, name, { cluster, name });
  const chart = new cdk8s.Chart(new cdk8s.App(), name, { namespace: name });
  const image = `example.com/${name}:${app.node.tryGetContext(name) ?? '1.0'}`;
  new RollingDeployment(chart, 'api', {
    nodeRole: cluster.role('general'),
    containers: [{ image, portNumber: 8080, readiness: kplus.Probe.fromHttpGet('/ready') }],
  }).exposeViaLoadBalancer('api');
  new Release(new Stack(app, name), 'Release', { name, cluster, team, chart });
}
