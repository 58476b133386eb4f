import { parseArgs, type ParseArgsConfig } from 'node:util';
import { InputError, messageOf } from '../model/errors';

/** What each command's file exports. */
export interface Command {
  /** The text of `--help`. */
  readonly usage: string;
  /** Runs the command and gives its exit code. An `InputError` becomes a message and exit code 2. */
  run(args: string[]): number | Promise<number>;
}

type Options = NonNullable<ParseArgsConfig['options']>;
type Parsed<T extends Options> = ReturnType<typeof parseArgs<{ options: T; allowPositionals: true }>>;

/** Parses a command's arguments, refusing unknown flags. */
export function parseFlags<const T extends Options>(command: string, args: string[], options: T): Parsed<T> {
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    const [cause = ''] = messageOf(error).split(/\.\s/);
    throw new InputError(`${cause.replace(/^./, (first) => first.toLowerCase())}; see "rollsafe ${command} --help"`);
  }
}
