import type { BuiltInRule } from './built-in';
import * as images from './images';
import * as invalidObject from './invalid-object';
import * as pods from './pods';
import * as services from './services';
import * as strategies from './strategies';

/** The built-in rules. */
export const RULES: readonly BuiltInRule[] = [invalidObject, images, pods, strategies, services].flatMap(
  (rules): BuiltInRule[] => Object.values(rules),
);
