/** Which commit and pull request a plan belongs to. GitHub's event and API decide that, never the plan's files. */
import { list, persist } from './github.mjs';
import { readEvent, variable } from './runner.mjs';

/**
 * @import { Pull, Repository } from './runner.mjs'
 * @typedef {object} Origin
 * @property {string} sha The commit that was planned.
 * @property {string} branch
 * @property {Repository | null} repository The repository of the branch, unless it has been deleted.
 * @property {boolean} fork
 * @property {string} runUrl The page of the run that planned.
 * @property {string} event The event that started that run.
 * @property {string} [conclusion] How that run ended, if it has.
 */

/** @type {() => Origin} */
export function readOrigin() {
  const event = variable('GITHUB_EVENT_NAME');
  const { repository: own, workflow_run: run, pull_request: pull } = readEvent();
  /** @type {(runId: number | string, sha: string, branch: string, repository: Repository | null) => Origin} */
  const origin = (runId, sha, branch, repository) => {
    const runUrl = `${variable('GITHUB_SERVER_URL')}/${variable('GITHUB_REPOSITORY')}/actions/runs/${runId}`;
    return { sha, branch, repository, fork: repository?.id !== own.id, runUrl, event };
  };
  if (event === 'workflow_run' && run) {
    const { id, head_sha: sha, head_branch: branch, head_repository: repository, conclusion } = run;
    return { ...origin(id, sha, branch, repository), event: run.event, conclusion };
  }
  const runId = variable('GITHUB_RUN_ID');
  if (event === 'pull_request' && pull) return origin(runId, pull.head.sha, pull.head.ref, pull.head.repo);
  if (event === 'merge_group') return origin(runId, variable('GITHUB_SHA'), '', own);
  throw new Error(`mode post cannot tell which pull request the event ${event} is for; run it on workflow_run`);
}

/**
 * The open pull requests whose head is still the planned commit, on the same branch of the same repository.
 * The commit alone is not enough: anyone can push someone else's commit to a fork of their own.
 *
 * @type {(origin: Origin) => Promise<number[]>}
 */
export async function pullRequestsOf({ sha, branch, repository }) {
  if (!repository) return [];
  // The event's own `pull_requests` is empty for forks.
  /** @type {Pull[]} */
  const pulls = await persist(() => list('pulls', { state: 'open', head: `${repository.owner.login}:${branch}` }));
  return pulls
    .filter(({ head }) => head.sha === sha && head.ref === branch && head.repo?.id === repository.id)
    .map((pull) => pull.number);
}
