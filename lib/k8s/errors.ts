import type { IConstruct } from 'constructs';

/** Synth refuses something that cannot work. The message names the construct, the value and the fix. */
export class SynthError extends Error {
  public override readonly name = 'SynthError';

  constructor(place: IConstruct | string, message: string) {
    super(`${typeof place === 'string' ? place : place.node.path}: ${message}`);
    // The construct's path says where the fault is; frames inside rollsafe would only bury it.
    this.stack = `${this.name}: ${this.message}`;
  }
}
