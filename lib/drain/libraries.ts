/** Closing through `ws` and Socket.IO, so that what they have queued is sent first. Neither is imported. */
import type { IncomingMessage } from 'node:http';
import { CLOSE_CODE, type Connection, type Connections } from './connections';

type Emitter = Pick<NodeJS.EventEmitter, 'on'>;

/** A `WebSocketServer` of the `ws` package. */
export interface WsServer extends Emitter {
  readonly clients: Iterable<Connection & { close(code: number): void }>;
}

/** A `Server` of the `socket.io` package. */
export interface SocketIoServer {
  readonly engine: Emitter;
}

/** A client of Engine.IO, the layer below Socket.IO. */
interface Session extends Connection {
  readonly transport: { readonly socket?: { close(code?: number): void } };
  close(): void;
}

/** Hands the closing of a library's connections to that library. */
export function adopt(library: WsServer | SocketIoServer, connections: Connections): void {
  // Both libraries emit `headers` as they accept an upgrade, however the app has wired them up.
  const release = (_headers: unknown, request: IncomingMessage): void => connections.remove(request.socket);
  if ('engine' in library && library.engine) {
    library.engine.on('headers', release);
    library.engine.on('connection', (session: Session) => connections.add(session, () => closeSession(session)));
  } else if ('clients' in library && library.clients) {
    library.on('headers', release);
    connections.addSource(function* () {
      for (const client of library.clients) yield [client, () => client.close(CLOSE_CODE)];
    });
  } else {
    throw new Error(
      'drainSockets cannot list the clients of "sockets"; pass a ws server that has clientTracking on, ' +
        'or a Socket.IO server that is already attached',
    );
  }
}

/** Whether a request of Socket.IO opens a session or belongs to one; `undefined` for any other request. */
export function socketIoRole(request: IncomingMessage): 'handshake' | 'session' | undefined {
  const query = new URLSearchParams(request.url?.split('?')[1]);
  if (!query.has('EIO') || !query.has('transport')) return undefined;
  return query.has('sid') ? 'session' : 'handshake';
}

/** Closes the transport, since after Socket.IO's own `disconnect` a client does not reconnect. */
function closeSession(session: Session): void {
  const { socket } = session.transport;
  if (socket) {
    // Engine.IO flushes its queue and then closes the WebSocket with no code.
    const close = socket.close.bind(socket);
    socket.close = () => close(CLOSE_CODE);
  }
  session.close();
}
