import {
  alb,
  annotated,
  APP,
  change,
  configMap,
  daemonSet,
  deployment,
  edit,
  job,
  NEW_IMAGE,
  nlb,
  object,
  POD,
  service,
  statefulSet,
  testRules,
} from '../../support/objects';

const fromKey = (key: string, extra = {}) => ({
  [`${APP}/env`]: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'settings', key, ...extra } } }],
});
const reader = deployment(fromKey('level'));
const mounted = (mount = {}) =>
  deployment({
    [`${POD}/volumes`]: [{ name: 'v', projected: { sources: [{ configMap: { name: 'settings' } }] } }],
    [`${APP}/volumeMounts`]: [{ name: 'v', mountPath: '/v', ...mount }],
  });
const debug = { 'data/level': 'debug' };
const secretReader = deployment({ [`${APP}/envFrom`]: [{ secretRef: { name: 'login' } }] });
const secret = object('v1', 'Secret', 'login', { stringData: { password: 'one' } });
const runner = deployment({ [`${POD}/serviceAccountName`]: 'runner' });
const MISSING = ['missing-dependency'];
const STALE = ['config-without-restart'];

describe('what pods need', () =>
  testRules([
    [
      'config deleted under an untouched reader',
      [reader, configMap()],
      reader,
      MISSING,
      /^Deployment\/default\/web: .*ConfigMap\/default\/settings/,
    ],
    [
      'config that is kept in the cluster',
      [reader, annotated(configMap(), { 'rollsafe.dev/keep': 'true' })],
      reader,
      [],
    ],
    ['config deleted with its last use', [reader, configMap()], deployment(), []],
    [
      'optional config',
      [deployment(fromKey('level', { optional: true })), configMap()],
      deployment(fromKey('level', { optional: true })),
      [],
    ],
    ['config that lives elsewhere', deployment(), reader, []],
    [
      'a Secret that an operator takes over',
      [secretReader, secret],
      [secretReader, object('external-secrets.io/v1', 'ExternalSecret', 'login')],
      [],
    ],
    ['an account', [runner, object('v1', 'ServiceAccount', 'runner')], runner, MISSING],
    ['a key that the config lacks', ...edit(reader, fromKey('levle'), configMap()), MISSING, /"levle"/],
    ['a key that is removed', [reader, configMap()], [reader, configMap({ other: 'x' })], [...MISSING, ...STALE]],
    [
      'a key that was always missing, under an untouched reader',
      [reader, configMap({ a: '1' })],
      [reader, configMap({ a: '2' })],
      [],
    ],
    [
      'a known name swapped for an unknown one',
      ...edit(reader, fromKey('level', { name: 'setings' }), configMap()),
      ['unknown-dependency'],
    ],
    ["an Ingress's Service", [alb(), service()], alb(), ['route-loses-service']],
    [
      "an Ingress's port",
      ...edit(service(), { 'spec/ports/0/port': 81 }, alb(), deployment()),
      ['route-loses-service'],
    ],
  ]));

describe('config without a restart', () =>
  testRules([
    ['a variable', ...edit(configMap(), debug, reader), STALE, /keep the old values/],
    ['a Secret', ...edit(secret, { 'stringData/password': 'two' }, secretReader), STALE],
    ['a key that nothing reads', ...edit(configMap(), { 'data/other': 'x' }, reader), []],
    ['only its labels', ...edit(configMap(), { 'metadata/labels/a': 'b' }, reader), []],
    ['a mounted file', ...edit(configMap(), debug, mounted()), STALE, /files change under running pods/],
    [
      'a file mounted by subPath',
      ...edit(configMap(), debug, mounted({ subPath: 'level' })),
      STALE,
      /keep the old values/,
    ],
    [
      'a reader that restarts anyway',
      [reader, configMap()],
      [change(reader, NEW_IMAGE), configMap({ level: 'debug' })],
      [],
    ],
    [
      'a reader that hashes it at deploy',
      ...edit(configMap(), debug, annotated(reader, { 'rollsafe.dev/hash-at-deploy': 'ConfigMap/settings' })),
      [],
    ],
    [
      'a reader that Reloader restarts',
      ...edit(configMap(), debug, annotated(reader, { 'reloader.stakater.com/auto': 'true' })),
      [],
    ],
    [
      'a reader in another namespace',
      ...edit(configMap(), debug, change(reader, { 'metadata/namespace': 'other' })),
      [],
    ],
    ['a Job reads it afresh', ...edit(configMap(), debug, job(fromKey('level'))), []],
  ]));

describe('edits that wait or do nothing', () =>
  testRules([
    [
      'OnDelete',
      ...edit(daemonSet({ 'spec/updateStrategy/type': 'OnDelete' }), NEW_IMAGE),
      ['rollout-held'],
      /OnDelete/,
    ],
    ['paused', ...edit(deployment({ 'spec/paused': true }), NEW_IMAGE), ['rollout-held'], /paused/],
    [
      'a partition',
      ...edit(statefulSet({ 'spec/updateStrategy/rollingUpdate/partition': 2 }), NEW_IMAGE),
      ['rollout-held'],
    ],
    ['no longer paused', deployment({ 'spec/paused': true }), deployment(), ['rollout-released']],
    [
      'a lower partition',
      statefulSet({ 'spec/updateStrategy/rollingUpdate/partition': 2 }),
      statefulSet(),
      ['rollout-released'],
    ],
    ["a ReplicaSet's template", ...edit(deployment({ kind: 'ReplicaSet' }), NEW_IMAGE), ['no-effect']],
    ['a removed account stays', runner, deployment(), ['no-effect'], /serviceAccountName: default/],
    ['a headless Service stays so', service({ 'spec/clusterIP': 'None' }), service(), ['no-effect']],
    ["a load balancer's name", nlb({ name: 'a' }), nlb({ name: 'b' }), ['no-effect']],
    ['a dropped attribute', nlb({ attributes: 'load_balancing.cross_zone.enabled=true' }), nlb(), ['no-effect']],
  ]));
