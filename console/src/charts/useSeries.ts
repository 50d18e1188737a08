import { useEffect, useRef, useState } from "react";
import { api, body, hasCode, http, lostSince, saveFile } from "@/api/client";
import { type LiveState, socketDown, subscribe } from "./live";
import type { Answer, SeriesQuery } from "./series";

export interface SeriesState {
  /** Until a changed query is answered, this is the answer to the one before. */
  answer?: Answer;
  error?: { message: string } | null;
  loading: boolean;
  stale: boolean;
}

/** Answers a query. One without `to` stays current: by push, or by asking again while the socket is down. */
export function useSeries(query: SeriesQuery | null): SeriesState {
  const key = JSON.stringify(query);
  const isLive = !!query && !query.to;
  const down = socketDown.useValue();
  const lost = lostSince.useValue() !== null;
  const [pushed, setPushed] = useState<LiveState & { key?: string }>({});
  useEffect(
    () => (isLive ? subscribe(JSON.parse(key), (state) => setPushed({ ...state, key })) : undefined),
    [key, isLive],
  );

  const asks = !!query && (!isLive || down);
  const asked = api.useQuery(
    "post",
    "/series",
    { body: query as SeriesQuery },
    {
      enabled: asks,
      structuralSharing: false,
      gcTime: 10_000,
      ...(isLive ? {} : { refetchInterval: false }),
    },
  );
  const current = asks ? { answer: asked.data, error: asked.error } : pushed.key === key ? pushed : {};

  const last = useRef<Answer>(undefined);
  const error = hasCode(current.error, "unreachable") && last.current ? null : current.error;
  last.current = query && !error ? (current.answer ?? last.current) : undefined;
  return { answer: last.current, error, loading: !!query && !current.answer && !current.error, stale: lost };
}

export async function downloadSeries(name: string, query: SeriesQuery) {
  saveFile(
    `${name}.csv`,
    await body(http.POST("/series", { params: { query: { format: "csv" } }, body: query, parseAs: "blob" })),
  );
}
