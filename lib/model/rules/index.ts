import type { Rule } from '../rule';
import { malformedImage } from './images';

/** The built-in rules. */
export const RULES: readonly Rule[] = [malformedImage];
