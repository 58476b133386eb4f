/** A one-line picture of a rollout: a group of dots for each wave, and a dot for each pod. */
import type { PlannedRollout } from '../types';

const WAVE_LEGEND = '○ old  ● new  × down  ◐ old until its successor is ready';

const MAX_DOTS = 10;
const MAX_FRAMES = 4;

/** Such as `×○○ → ●×○ → ●●× → ●●●`. A large fleet is drawn to scale. */
export function wavePicture(rollout: PlannedRollout): string | undefined {
  const { pods, replaced, perWave, waves, minAvailable } = rollout;
  if (!pods || !replaced || !perWave || !waves || minAvailable === null) return undefined;
  const width = Math.min(pods, MAX_DOTS);
  const dots = (count: number): number => (count === 0 ? 0 : Math.max(Math.round((count * width) / pods), 1));
  const frame = (wave: number): string => {
    const done = Math.min(wave * perWave, replaced);
    const moving = Math.min(perWave, replaced - done);
    const down = Math.min(moving, pods - minAvailable);
    const active = '×'.repeat(dots(down)) + '◐'.repeat(dots(moving - down));
    const finished = '●'.repeat(Math.max(Math.min(dots(done), width - active.length), 0));
    return (finished + active).padEnd(width, done + moving === pods ? '●' : '○').slice(0, width);
  };
  const frames =
    waves <= MAX_FRAMES
      ? Array.from({ length: waves }, (_, wave) => frame(wave))
      : [frame(0), frame(Math.floor(waves / 2)), frame(waves - 1)];
  return `${frames.join(waves <= MAX_FRAMES ? ' → ' : ' … ')} → ${frame(waves)}`;
}

/** The part of the legend that these pictures need. */
export function legendFor(pictures: readonly (string | undefined)[]): string {
  const used = (entry: string): boolean => pictures.some((picture) => picture?.includes(entry.charAt(0)));
  return WAVE_LEGEND.split('  ').filter(used).join('  ');
}
