import { WebSocket } from 'ws';
import { until } from '../support/kube';

interface Session {
  client: number;
  at: number;
  version: string;
  pod: string;
  closeCode?: number;
}

/** Real clients that reconnect whenever they are closed or refused, after a short random pause. */
export async function connectClients(url: string, count: number) {
  const sessions: Session[] = [];
  const open = new Map<WebSocket, Session>();
  const sockets = new Set<WebSocket>();
  let stopped = false;

  function connect(client: number) {
    if (stopped) return;
    const socket = new WebSocket(url, { handshakeTimeout: 10_000 });
    sockets.add(socket);
    socket.on('error', () => undefined);
    socket.once('upgrade', ({ headers }) => {
      const session = { client, at: performance.now(), version: `${headers['x-version']}`, pod: `${headers['x-pod']}` };
      sessions.push(session);
      open.set(socket, session);
    });
    socket.once('close', (code) => {
      const session = open.get(socket);
      if (session) session.closeCode = code;
      open.delete(socket);
      sockets.delete(socket);
      setTimeout(connect, Math.random() * 100, client);
    });
  }

  const allConnected = () => until(`${count} open sockets`, () => open.size === count);
  for (let client = 0; client < count; client++) setTimeout(connect, client * 4, client);
  const stop = () => {
    stopped = true;
    for (const socket of sockets) socket.terminate();
  };
  await allConnected().catch((error) => {
    stop();
    throw error;
  });

  return {
    stop,
    /** How many clients each pod holds. */
    onPod: (pod: string) => [...open.values()].filter((session) => session.pod === pod).length,
    /** What the clients went through during `action`. */
    async during(action: () => Promise<unknown>) {
      const before = [...open.values()];
      const first = sessions.length;
      await action();
      await allConnected();
      return summarize(count, before, sessions.slice(first));
    },
  };
}

function summarize(count: number, before: Session[], reconnects: Session[]) {
  const perClient = Array<number>(count).fill(0);
  for (const { client } of reconnects) perClient[client]++;
  const oldPods = new Set(before.map(({ pod }) => pod));
  const withinSecondOf = ({ at }: Session) => reconnects.filter((other) => other.at >= at && other.at < at + 1000);
  return {
    never: perClient.filter((times) => times === 0).length,
    once: perClient.filter((times) => times === 1).length,
    moreThanOnce: perClient.filter((times) => times > 1).length,
    toOldPods: reconnects.filter(({ pod }) => oldPods.has(pod)).length,
    versions: [...new Set(reconnects.map(({ version }) => version))],
    closeCodes: [...new Set([...before, ...reconnects].flatMap(({ closeCode }) => closeCode ?? []))],
    /** The most reconnects in any one second, wherever that second starts. */
    peak: Math.max(0, ...reconnects.map((session) => withinSecondOf(session).length)),
  };
}
