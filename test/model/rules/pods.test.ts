import {
  annotated,
  APP,
  autoscaler,
  claim,
  daemonSet,
  deployment,
  edit,
  NEW_IMAGE,
  POD,
  testRules,
} from '../../support/objects';

const probed = (port: unknown) => ({ [`${APP}/readinessProbe/httpGet/port`]: port });
const holder = (name: string, nodeSelector?: object, edits = {}) =>
  daemonSet({ 'metadata/name': name, [`${POD}/hostNetwork`]: true, [`${POD}/nodeSelector`]: nodeSelector, ...edits });
const apart = (extra = {}) => ({
  [`${POD}/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution`]: [
    { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'web' } }, ...extra },
  ],
});
const three = (edits = {}) => deployment({ 'spec/replicas': 3, [`${POD}/nodeSelector/role`]: 'web', ...edits });
const mounting = (edits = {}) =>
  deployment({
    'spec/replicas': 1,
    [`${POD}/volumes`]: [{ name: 'v', persistentVolumeClaim: { claimName: 'data' } }],
    ...edits,
  });
const memoryLimit = (limit: unknown) => edit(deployment(), { [`${APP}/resources/limits/memory`]: limit });
const CONFLICT = ['host-port-conflict'];

describe('containers', () =>
  testRules([
    [
      'two of one name',
      [],
      deployment({ [`${POD}/initContainers`]: [{ name: 'app', image: 'a:1' }] }),
      ['duplicate-container'],
    ],
    ['a probe on a name that no port has', [], deployment(probed('web')), ['probe-port'], /names only http/],
    ['a probe on a declared name', [], deployment(probed('http')), []],
    ['a number need not be declared', ...edit(deployment(probed(9090)), NEW_IMAGE), []],
    [
      'but an edit that parts the probe from the port stands out',
      ...edit(deployment(), probed(8081)),
      ['probe-port-undeclared'],
    ],
    [
      'root where root is forbidden',
      ...edit(deployment({ [`${POD}/securityContext/runAsNonRoot`]: true }), {
        [`${APP}/securityContext/runAsUser`]: 0,
      }),
      ['root-forbidden'],
    ],
    ['a memory limit in thousandths of a byte', ...memoryLimit('512m'), ['memory-too-small'], /"512m"/],
    ['a memory limit with no unit', ...memoryLimit(512), ['memory-too-small']],
    ['a small memory limit', ...memoryLimit('16Mi'), []],
    ['a memory limit of zero, which is none', ...memoryLimit('0'), []],
  ]));

describe('host ports', () =>
  testRules([
    ['two DaemonSets on a role', [], [holder('a', { role: 'x' }), holder('b', { role: 'x' })], CONFLICT, /8080\/TCP/],
    ['on two roles', [], [holder('a', { role: 'x' }), holder('b', { role: 'y' })], []],
    ['one of them on every node', [holder('a')], [holder('a'), holder('b', { role: 'y' })], CONFLICT],
    ['on labels that may not overlap', [], [holder('a', { role: 'x' }), holder('b', { gpu: 'yes' })], []],
    ['with two protocols', [], [holder('a'), holder('b', undefined, { [`${APP}/ports/0/protocol`]: 'UDP' })], []],
    ['an old conflict between untouched objects', [holder('a'), holder('b')], [holder('a'), holder('b'), claim()], []],
  ]));

describe('room for new pods, on three nodes', () =>
  testRules(
    [
      [
        'anti-affinity, and 25% of three rounds to zero',
        ...edit(three(apart()), NEW_IMAGE),
        ['too-few-nodes'],
        /needs 4 nodes.*maxUnavailable/,
      ],
      ['the old pods repel the edit that removes it', three(apart()), three(), ['too-few-nodes']],
      [
        'an old pod may make way',
        ...edit(three({ ...apart(), 'spec/strategy/rollingUpdate/maxUnavailable': 1 }), NEW_IMAGE),
        [],
      ],
      [
        'anti-affinity within one revision',
        ...edit(three(apart({ matchLabelKeys: ['pod-template-hash'] })), NEW_IMAGE),
        [],
      ],
      [
        'anti-affinity to other pods',
        ...edit(three(apart({ labelSelector: { matchLabels: { app: 'db' } } })), NEW_IMAGE),
        [],
      ],
      ['a host port', ...edit(three({ [`${APP}/ports/0/hostPort`]: 80 }), NEW_IMAGE), ['too-few-nodes']],
      ['a node to spare', ...edit(three({ ...apart(), 'spec/replicas': 2 }), NEW_IMAGE), []],
      ['more replicas than nodes', ...edit(three(apart()), { 'spec/replicas': 4 }), ['too-few-nodes']],
      ['no node at all', [], daemonSet({ [`${POD}/nodeSelector/role`]: 'gpu' }), ['matches-no-node']],
    ],
    { nodes: { 'role=web': 3, 'role=gpu': 0 } },
  ));

describe('room for new pods, on an unknown number of nodes', () =>
  testRules([
    ['anti-affinity', ...edit(three(apart()), NEW_IMAGE), ['needs-spare-node']],
    [
      'by zone',
      ...edit(three(apart({ topologyKey: 'topology.kubernetes.io/zone' })), NEW_IMAGE),
      ['needs-spare-node'],
      /4 zones/,
    ],
    [
      'a role that may grow',
      ...edit(annotated(three(apart()), { 'rollsafe.dev/nodes': { role: 'web', min: 3, max: 6 } }), NEW_IMAGE),
      ['needs-spare-node'],
    ],
    [
      'a DaemonSet that surges beside a pod that it repels',
      ...edit(
        daemonSet({ ...apart(), 'spec/updateStrategy/rollingUpdate': { maxSurge: 1, maxUnavailable: 0 } }),
        NEW_IMAGE,
      ),
      ['too-few-nodes'],
    ],
    [
      'an autoscaled Deployment with no limits on placement',
      ...edit(deployment({ 'spec/replicas': undefined }), NEW_IMAGE, autoscaler()),
      [],
    ],
  ]));

describe('claims', () =>
  testRules([
    ['ReadWriteOnce under a surge', ...edit(mounting(), NEW_IMAGE, claim()), ['claim-on-one-node']],
    [
      'ReadWriteOncePod under a surge',
      ...edit(mounting(), NEW_IMAGE, claim({ 'spec/accessModes': ['ReadWriteOncePod'] })),
      ['claim-held'],
    ],
    ['ReadWriteMany', ...edit(mounting(), NEW_IMAGE, claim({ 'spec/accessModes': ['ReadWriteMany'] })), []],
    ['a second replica', ...edit(mounting(), { 'spec/replicas': 2 }, claim()), ['claim-on-one-node']],
    ['pods that share one node', ...edit(mounting({ [`${POD}/nodeName`]: 'one' }), NEW_IMAGE, claim()), []],
  ]));
