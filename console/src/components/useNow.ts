import { createStore } from "@/api/store";

const tick = createStore(0);
setInterval(() => tick.set(tick.get() + 1), 5000);

/** The time. The component is rendered again every few seconds, even if nothing else happens. */
export function useNow() {
  tick.useValue();
  return Date.now();
}
