import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

/** Where the lab's pods reach the tests. */
const HUB = '10.77.0.1';
const START_SECONDS = [0.5, 2.5, 4.5, 6.5];

/** Makes pods take uneven times to start: each asks here first, and is answered after the next delay in turn. */
export async function startStarter() {
  let asked = 0;
  let allowed = Infinity;
  const server = createServer((_request, response) => {
    if (asked >= allowed) return;
    setTimeout(() => response.end(), START_SECONDS[asked++ % START_SECONDS.length] * 1000);
  });
  await once(server.listen(0, HUB), 'listening');
  return {
    url: `http://${HUB}:${(server.address() as AddressInfo).port}`,
    /** Lets only this many more pods start. The others never do. */
    allow: (pods: number) => (allowed = asked + pods),
    stop: () => server.close().closeAllConnections(),
  };
}
