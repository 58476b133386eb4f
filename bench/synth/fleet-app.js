// As many Deployments as the argument says, each with its own ConfigMap and Service, a hundred to a stack.
const cdk = require('aws-cdk-lib');
const cdk8s = require('cdk8s');
const kplus = require('cdk8s-plus-27');
const { Release, RoleCluster, RollingDeployment } = require('rollsafe');

const app = new cdk.App();
const cluster = RoleCluster.fromAttributes(new cdk.Stack(app, 'Platform'), 'Cluster', {
  clusterName: 'main',
  clusterEndpoint: 'https://cluster.example',
  clusterCertificateAuthorityData: 'Y2E=',
});
const charts = new cdk8s.App();
let chart;
for (let index = 0; index < Number(process.argv[2]); index++) {
  if (index % 100 === 0) {
    const name = `part-${index / 100}`;
    chart = new cdk8s.Chart(charts, name);
    new Release(new cdk.Stack(app, name), 'Release', { name, cluster, chart });
  }
  const name = `web-${index}`;
  const config = new kplus.ConfigMap(chart, `${name}-config`, { metadata: { name }, data: { index: String(index) } });
  const container = { image: 'team/web:1.0', portNumber: 8080, readiness: kplus.Probe.fromHttpGet('/ready') };
  new RollingDeployment(chart, name, {
    containers: [{ ...container, envFrom: [kplus.Env.fromConfigMap(config)] }],
  }).exposeViaService();
}
app.synth();
