import { API_ROOT, ApiError } from "@/api/client";
import { createStore } from "@/api/store";
import { type Answer, applyUpdate, type SeriesQuery } from "./series";

const RECONNECT_MS = 2000;
/** Updates arrive many times a second. They are handed on together, at this pace. */
const REDRAW_MS = 500;
const PROBE_MS = 5000;

const [PROBES_BEFORE_ASKING, PROBES_BEFORE_DROPPING] = [3, 5];

export interface LiveState {
  answer?: Answer;
  error?: ApiError;
}

interface Subscription {
  query: SeriesQuery;
  answer?: Answer;
  changed?: boolean;
  deliver: (state: LiveState) => void;
}

type Message = { id: string } & (
  | (Answer & { type: "answer" | "update" })
  | { type: "error"; error: { code: string; message: string } }
);

/** Whether the last attempt to hold the socket open has failed. */
export const socketDown = createStore(false);

const subscriptions = new Map<string, Subscription>();
let socket: WebSocket | null = null;
let lastId = 0;
let silentProbes = 0;

function send(id: string, query?: SeriesQuery) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ id, query }));
}

function receive(message: Message) {
  silentProbes = 0;
  const subscription = subscriptions.get(message.id);
  if (!subscription) return;
  if (message.type === "error") {
    subscription.changed = false;
    subscription.deliver({ error: new ApiError(message.error.message, message.error.code) });
  } else if (message.type === "update" && subscription.answer) {
    subscription.answer = applyUpdate(subscription.answer, message);
    subscription.changed = true;
  } else {
    subscription.answer = message;
    subscription.deliver({ answer: message });
  }
}

function connect() {
  if (socket || !subscriptions.size) return;
  socket = new WebSocket(`${location.origin.replace("http", "ws")}${API_ROOT}/series/live`);
  socket.onopen = () => {
    socketDown.set(false);
    for (const [id, { query }] of subscriptions) send(id, query);
  };
  socket.onmessage = (event) => receive(JSON.parse(event.data));
  socket.onclose = drop;
}

function drop() {
  if (socket) {
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  }
  [socket, silentProbes] = [null, 0];
  socketDown.set(true);
  setTimeout(connect, RECONNECT_MS);
}

// A socket can die unannounced, as when a laptop sleeps. Subscribing again always gets a reply from one that lives.
setInterval(() => {
  const [first] = subscriptions;
  if (!socket || !first) return;
  silentProbes += 1;
  if (silentProbes === PROBES_BEFORE_ASKING) send(first[0], first[1].query);
  if (silentProbes >= PROBES_BEFORE_DROPPING) drop();
}, PROBE_MS);

setInterval(() => {
  if (document.hidden) return;
  for (const subscription of subscriptions.values()) {
    if (subscription.changed) subscription.deliver({ answer: subscription.answer });
    subscription.changed = false;
  }
}, REDRAW_MS);

/** Follows a query over the page's one socket, until the returned function is called. */
export function subscribe(query: SeriesQuery, deliver: (state: LiveState) => void) {
  const id = String(++lastId);
  subscriptions.set(id, { query, deliver });
  send(id, query);
  connect();
  return () => {
    subscriptions.delete(id);
    send(id);
  };
}
