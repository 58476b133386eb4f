// The example's cluster and objects without rollsafe: aws-eks-v2, and a cdk8s chart given to addCdk8sChart.
// It reads the objects ready-made from the file that it is given, so it does less than a hand-written chart would.
const { readFileSync } = require('node:fs');
const { KubectlV36Layer } = require('@aws-cdk/lambda-layer-kubectl-v36');
const cdk = require('aws-cdk-lib');
const ec2 = require('aws-cdk-lib/aws-ec2');
const eks = require('aws-cdk-lib/aws-eks-v2');
const cdk8s = require('cdk8s');
const { k8s } = require('cdk8s-plus-27');

const app = new cdk.App();
const stack = new cdk.Stack(app, 'Hydro');
const cluster = new eks.Cluster(stack, 'Cluster', {
  version: eks.KubernetesVersion.V1_36,
  defaultCapacityType: eks.DefaultCapacityType.NODEGROUP,
  defaultCapacity: 0,
  kubectlProviderOptions: { kubectlLayer: new KubectlV36Layer(stack, 'Kubectl') },
  albController: { version: eks.AlbControllerVersion.V3_2_2 },
});
cluster.vpc.addFlowLog('FlowLog');
for (const addonName of ['eks-pod-identity-agent', 'vpc-cni', 'metrics-server']) {
  new eks.Addon(stack, addonName, { cluster, addonName });
}
for (const role of ['general', 'routing', 'memory', 'scheduler', 'function']) {
  const template = new ec2.CfnLaunchTemplate(stack, role, {
    launchTemplateData: { instanceType: 'c5.2xlarge', metadataOptions: { httpTokens: 'required' } },
  });
  cluster.addNodegroupCapacity(role, {
    labels: { role },
    amiType: eks.NodegroupAmiType.AL2023_X86_64_STANDARD,
    launchTemplateSpec: { id: template.ref, version: template.attrLatestVersionNumber },
  });
}
const clients = new ec2.SecurityGroup(stack, 'Clients', { vpc: cluster.vpc, allowAllOutbound: false });
cluster.clusterSecurityGroup.connections.allowFrom(clients, ec2.Port.tcpRange(6200, 6203));
for (const port of [6470, 6770, 9000]) clients.connections.allowFrom(cluster.clusterSecurityGroup, ec2.Port.tcp(port));

const chart = new cdk8s.Chart(new cdk8s.App(), 'hydro');
for (const object of JSON.parse(readFileSync(process.argv[2], 'utf8'))) {
  const id = `${object.kind}-${object.metadata.name}`;
  if (object.kind === 'ConfigMap') new k8s.KubeConfigMap(chart, id, object);
  else new cdk8s.ApiObject(chart, id, object);
}
cluster.addCdk8sChart('Hydro', chart);
app.synth();
