import { spawnSync } from 'node:child_process';

/**
 * The commit to compare the checkout with, so that the plan shows the pull request's own changes and no others.
 *
 * @type {(folder: string, event: import('./runner.mjs').Event) => string}
 */
export function baseCommit(folder, { pull_request: pull, merge_group: group }) {
  /** @type {(...args: string[]) => string} */
  const git = (...args) => {
    const { status, stdout } = spawnSync('git', args, { cwd: folder, encoding: 'utf8' });
    return status === 0 ? stdout.trim() : '';
  };
  // actions/checkout takes GitHub's trial merge. Its first parent is newer than the event's base when the branch moved.
  const merged = pull !== undefined && git('rev-parse', '--verify', 'HEAD^2') === pull.head.sha;
  const target = pull?.base.sha ?? group?.base_sha ?? '';
  const base = merged ? git('rev-parse', 'HEAD^1') : git('merge-base', 'HEAD', target);
  if (base) return base;
  throw new Error(
    `the checkout lacks the base commit ${target}; give actions/checkout fetch-depth: 2, or 0 if it has a ref`,
  );
}
