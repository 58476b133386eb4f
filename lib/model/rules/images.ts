import { imageFault } from '../image';
import { containersOf, podTemplateOf } from '../object';
import type { Rule } from '../rule';
import { hasToken } from '../tokens';

export const malformedImage: Rule = {
  id: 'malformed-image',
  severity: 'blocked',
  fix: 'write [REGISTRY/]REPOSITORY:TAG',
  *check({ after }) {
    const template = after && podTemplateOf(after);
    for (const { name, image = '' } of template ? containersOf(template.spec) : []) {
      const fault = hasToken(image) ? undefined : imageFault(image);
      if (fault) yield { message: `container ${name} has the image ${JSON.stringify(image)}`, fix: fault };
    }
  },
};
