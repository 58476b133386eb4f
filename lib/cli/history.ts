import { parseFlags } from './command';
import { READ_FLAGS, READ_HELP, recordOf, table, targetOf, timeText } from './release';

/** The text of `--help`. */
export const usage = `usage: rollsafe history --release NAME [FLAGS]

Lists a release's latest revisions, with what each changed or why it failed.

${READ_HELP}`;

/** Runs `rollsafe history`. */
export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags('history', args, READ_FLAGS);
  const record = await recordOf(targetOf('history', values, positionals));
  const revisions = record.revisions.map(({ number, time, result, by, summary }) => {
    return { revision: number, time: timeText(time), result, live: number === record.current, by, summary };
  });
  const rows = revisions.map(({ revision, time, result, live, by, summary }) => [
    String(revision),
    time,
    live ? 'live' : result,
    by,
    summary,
  ]);
  if (values.format === 'json') console.log(JSON.stringify({ version: 1, revisions }, undefined, 2));
  else console.log(table([['REVISION', 'TIME', 'RESULT', 'BY', 'SUMMARY'], ...rows]));
  return 0;
}
