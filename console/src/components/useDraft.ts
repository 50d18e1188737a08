import { useCallback, useMemo, useReducer } from "react";

/**
 * Unsaved work, which survives a reload: null until something is set, and again after `discard`.
 * Keep the version that the work began from inside the draft, so that saving it cannot overwrite a later one.
 */
export function useDraft<Draft>(name: string) {
  const [, render] = useReducer((count: number) => count + 1, 0);
  const key = `fleetward.draft.${name}`;
  const slot = useMemo(
    () => ({ draft: JSON.parse(localStorage.getItem(key) ?? "null") as Draft | null }),
    [key],
  );
  const set = useCallback(
    (draft: Draft | null) => {
      slot.draft = draft;
      render();
      // Removed first: if the new draft is too big for the browser to keep, an older one must not come back.
      localStorage.removeItem(key);
      try {
        if (draft !== null) localStorage.setItem(key, JSON.stringify(draft));
      } catch (error) {
        console.warn("This draft will not survive a reload.", error);
      }
    },
    [key, slot],
  );
  const discard = useCallback(() => set(null), [set]);
  return [slot.draft, set, discard] as const;
}
