/** The rules behind a `Policy`'s switches. */
import { imageFault, formatImage, parseImage, qualifyImage } from '../../model/image';
import { containersOf, podTemplateOf, type KubeObject } from '../../model/object';
import type { Rule } from '../../model/rule';
import { hasToken } from '../../model/tokens';

export const REQUIRE_DIGESTS: Rule = {
  id: 'digest-required',
  severity: 'blocked',
  fix: 'run "rollsafe pin"',
  *check({ after }) {
    for (const { name, image } of imagesOf(after)) {
      // An image that is one token is an asset, whose tag is a hash of its content.
      if (image.includes('@') || /^\$\{Token\[[^\]]*\]\}$/.test(image)) continue;
      const fix = hasToken(image) ? 'give its digest in place of its tag' : `run "rollsafe pin ${image}"`;
      yield { message: `container ${name} has the image "${image}", and the policy requires a digest`, fix };
    }
  },
};

export function allowedRegistries(prefixes: string[]): Rule {
  const patterns = prefixes.map((prefix) => {
    const literal = prefix.replace(/\/$/, '').replace(/[^\w*/-]/g, '\\$&');
    return new RegExp(`^${literal.replaceAll('*', '[^./]*')}(/|$)`);
  });
  return {
    id: 'registry-not-allowed',
    severity: 'blocked',
    fix: `take it from one of [${prefixes.join(', ')}]`,
    *check({ after }) {
      for (const { name, image } of imagesOf(after)) {
        if (patterns.some((pattern) => pattern.test(repositoryOf(image)))) continue;
        yield { message: `container ${name} has the image "${image}", from a registry that the policy does not allow` };
      }
    },
  };
}

function imagesOf(object: KubeObject | undefined): { name: string; image: string }[] {
  const template = object && podTemplateOf(object);
  return (template ? containersOf(template.spec) : []).flatMap(({ name, image }) => (image ? [{ name, image }] : []));
}

function repositoryOf(image: string): string {
  const text = image
    .replace(/\$\{Token\[AWS\.URLSuffix[^\]]*\]\}/, 'amazonaws.com')
    .replace(/\$\{Token\[[^\]]*\]\}/g, '0');
  if (imageFault(text)) return text;
  const { registry, repository } = qualifyImage(parseImage(text));
  return formatImage({ registry, repository });
}
