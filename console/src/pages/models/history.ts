const MOST_STEPS = 200;
const ONE_STEP_MS = 1500;

/** The states before and after the present one, nearest last. */
export interface History<State> {
  past: State[];
  future: State[];
  last?: { subject: string; time: number };
}

export const NO_HISTORY: History<never> = { past: [], future: [] };

/** Notes that `present` is being replaced. Quick changes to one `subject`, such as typing, make one step. */
export function record<State>(history: History<State>, present: State, subject?: string, time = Date.now()) {
  const { last, past } = history;
  const continues = last && last.subject === subject && time - last.time < ONE_STEP_MS;
  return {
    past: continues ? past : [...past, present].slice(-MOST_STEPS),
    future: [],
    last: subject === undefined ? undefined : { subject, time },
  };
}

type Step<State> = [History<State>, State];

export function undo<State>({ past, future }: History<State>, present: State): Step<State> | null {
  const before = past.at(-1);
  return before === undefined ? null : [{ past: past.slice(0, -1), future: [...future, present] }, before];
}

export function redo<State>({ past, future }: History<State>, present: State): Step<State> | null {
  const after = future.at(-1);
  return after === undefined ? null : [{ past: [...past, present], future: future.slice(0, -1) }, after];
}
