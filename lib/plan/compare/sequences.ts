/** Differences between sequences: list items that have no key, and lines of text. */
import { diffArrays } from 'diff/lib/diff/array.js';

const CONTEXT_LINES = 2;
/** Past this many edits the search gets slow, and its result is of no use to a reader. */
const MAX_EDITS = 2000;

/** The line that stands for unchanged lines which are left out. */
export const GAP = ' …';

interface Run {
  readonly value: string[];
  readonly added?: boolean;
  readonly removed?: boolean;
}

/** The indexes of the items that differ, in pairs. An added or removed item has -1 for its other index. */
export function alignLists(before: string[], after: string[]): [number, number][] {
  const pairs: [number, number][] = [];
  let [from, to] = [0, 0];
  let removed: number[] = [];
  const flush = (): void => removed.splice(0).forEach((index) => pairs.push([index, -1]));
  for (const run of runsOf(before, after)) {
    if (run.removed) {
      removed = run.value.map(() => from++);
    } else if (run.added) {
      run.value.forEach(() => pairs.push([removed.shift() ?? -1, to++]));
    } else {
      flush();
      from += run.value.length;
      to += run.value.length;
    }
  }
  flush();
  return pairs;
}

/** The changed lines and their neighbours, each after `+`, `-` or a space. */
export function lineDiff(before: string, after: string): string[] {
  const bothEndLines = before.endsWith('\n') && after.endsWith('\n');
  const linesOf = (text: string): string[] => (bothEndLines ? text.slice(0, -1) : text).split('\n');
  const runs = runsOf(linesOf(before), linesOf(after));
  return runs.flatMap(({ value, added, removed }, index) => {
    const lines = value.map((line) => (added ? '+' : removed ? '-' : ' ') + line);
    if (added || removed) return lines;
    const head = index === 0 ? 0 : CONTEXT_LINES;
    const tail = index === runs.length - 1 ? 0 : CONTEXT_LINES;
    return lines.length <= head + tail + 1
      ? lines
      : [...lines.slice(0, head), GAP, ...lines.slice(lines.length - tail)];
  });
}

function runsOf(before: string[], after: string[]): Run[] {
  const whole = [
    { value: before, removed: true },
    { value: after, added: true },
  ];
  return diffArrays(before, after, { maxEditLength: MAX_EDITS }) ?? whole;
}
