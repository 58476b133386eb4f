/** Limits of the custom resources that deploy to a cluster. */
import { isDeepStrictEqual } from 'node:util';
import { isService, valueAt, type KubeObject } from '../../model/object';
import { tokenText } from '../../model/tokens';
import { recordsIn } from '../../model/values';
import type { ObjectPair } from '../compare/pairs';
import { MANIFEST_RESOURCE_TYPE } from '../read/holders';
import { textOf } from '../read/intrinsics';
import { groupBy } from '../values';
import { objectRule, resourceRule } from './rule';

const ANNOTATION_BYTES = 262_144;

const OPAQUE_TYPES = new Map([
  ['Custom::AWSCDK-EKS-HelmChart', 'Helm chart'],
  ['Custom::AWSCDK-EKS-KubernetesPatch', 'patch'],
  ['AWS::EKS::Addon', 'add-on'],
  [MANIFEST_RESOURCE_TYPE, 'manifest'],
]);

const serviceTokenChanged = resourceRule(
  {
    id: 'service-token-changed',
    severity: 'blocked',
    fix: "keep the provider's construct id and stack; or retain this resource, and create another with the new provider",
  },
  ({ type, before, after }, { resources }) => {
    if (!before || !after || !/^(Custom::|AWS::CloudFormation::CustomResource$)/.test(type)) return false;
    const [from, to] = [before, after].map(({ Properties }) => textOf(Properties?.ServiceToken));
    if (from !== to) return `its ServiceToken changes from ${from} to ${to}, which CloudFormation rejects`;
    const replaced = resources.some(({ id, action }) => action === 'replace' && to === tokenText(`${id}.Arn`));
    return replaced && `its provider ${to} is replaced, and CloudFormation rejects a new ServiceToken`;
  },
);

const objectsNotVisible = resourceRule(
  {
    id: 'objects-not-visible',
    severity: 'review',
    fix: 'render its objects before and after, such as with "helm template", and plan those',
  },
  ({ id, type, before, after, fields }, context) => {
    const what = OPAQUE_TYPES.get(type);
    if (!what || !before || context.before.holders.has(id) || context.after.holders.has(id)) return false;
    if (after && !fields.some(({ path }) => /^Properties\.(?!Tags)/.test(path))) return false;
    return `this ${what} ${after ? 'changes' : 'is removed'}, and its objects exist only at deploy time, so the plan cannot say which pods restart`;
  },
);

const portLost = objectRule(
  {
    id: 'port-lost-by-apply',
    severity: 'review',
    fix: 'deploy the Service with a Release, which applies server-side, or give each protocol its own Service',
  },
  (pair) => {
    const [object, before] = [appliedByKubectl(pair), pair.before?.object];
    if (!object || !before || !isService(object)) return false;
    const [old, next] = [before, object].map(({ spec }) =>
      groupBy(recordsIn(valueAt(spec, 'ports')), ({ port }) => textOf(port)),
    );
    const [port] =
      [...(next ?? [])].find(([key, twins]) => twins.length > 1 && !isDeepStrictEqual(twins, old?.get(key))) ?? [];
    return port && `port ${port} has two protocols, and CDK's handler merges ports by number, so one of them is lost`;
  },
);

const tooLargeToApply = objectRule(
  { id: 'too-large-to-apply', severity: 'blocked', fix: 'split the object, or deploy it with a Release' },
  (pair) => {
    const object = appliedByKubectl(pair);
    const bytes = object ? Buffer.byteLength(JSON.stringify(object)) : 0;
    return (
      bytes > ANNOTATION_BYTES &&
      `it is ${bytes} bytes, and CDK's handler copies it into an annotation, which holds ${ANNOTATION_BYTES}`
    );
  },
);

/** The rules of this file. */
export const HANDLER_RULES = [serviceTokenChanged, tooLargeToApply, portLost, objectsNotVisible];

/** The new object, if it differs and a `KubernetesManifest` applies it. */
function appliedByKubectl({ before, after }: ObjectPair): KubeObject | undefined {
  const byKubectl = after?.holders.some(({ release }) => !release);
  return byKubectl && !isDeepStrictEqual(before?.object, after?.object) ? after?.object : undefined;
}
