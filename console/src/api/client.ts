import { notifications } from "@mantine/notifications";
import { MutationCache, QueryClient, useMutation } from "@tanstack/react-query";
import createFetchClient from "openapi-fetch";
import createQueryClient from "openapi-react-query";
import type { components, paths } from "./schema";
import { createStore } from "./store";

export type Schemas = components["schemas"];
export const API_ROOT = "/api/v1";

const REFRESH_MS = 5000;
/** A request that takes longer to read is taken for a lost connection. Writes, such as uploads, may take any time. */
const READ_TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  constructor(
    message: string,
    readonly code: string,
    readonly details: Record<string, unknown> = {},
  ) {
    super(message);
  }
}

export const hasCode = (error: unknown, code: string): error is ApiError =>
  error instanceof ApiError && error.code === code;

/** When the server stopped answering, or null while it answers. */
export const lostSince = createStore<number | null>(null);

function unreachable() {
  if (lostSince.get() === null) lostSince.set(Date.now());
  return new ApiError("The server does not answer. The console keeps trying.", "unreachable");
}

async function send(request: Request) {
  const limit = request.method === "GET" ? [AbortSignal.timeout(READ_TIMEOUT_MS)] : [];
  const response = await fetch(request, { signal: AbortSignal.any([request.signal, ...limit]) }).catch(
    (error) => {
      throw request.signal.aborted ? error : unreachable();
    },
  );
  const refusal = response.ok ? null : (await response.json().catch(() => null))?.error;
  // A proxy answers in its own words for a server that is down.
  if (!refusal && response.status > 500) throw unreachable();
  if (lostSince.get() !== null) {
    lostSince.set(null);
    void queries.invalidateQueries();
  }
  if (response.ok) return response;
  if (response.status === 401 && !request.url.endsWith("/auth/session")) {
    void queries.invalidateQueries({ queryKey: ["session"] });
  }
  throw refusal
    ? new ApiError(refusal.message, refusal.code, refusal.details)
    : new ApiError(`The server failed with status ${response.status}. Its log has the cause.`, "internal");
}

/** Typed requests. Each throws an `ApiError` unless it succeeds. */
export const http = createFetchClient<paths>({ baseUrl: API_ROOT, fetch: send });
/** Typed hooks over `http`. Queries refresh themselves every few seconds. */
export const api = createQueryClient(http);

export const queries: QueryClient = new QueryClient({
  defaultOptions: {
    queries: {
      retry: false,
      refetchInterval: REFRESH_MS,
      staleTime: 1000,
      gcTime: 60_000,
      networkMode: "always",
    },
    mutations: { networkMode: "always" },
  },
  mutationCache: new MutationCache({ onSuccess: () => void queries.invalidateQueries() }),
});

/** The body of an answer: `await body(http.GET(…))`. */
export const body = async <T>(answer: Promise<{ data?: T }>) => (await answer).data as T;

/** Options that send `fields` as a multipart form. */
export function multipart(fields: Record<string, Blob | string | string[] | null | undefined>) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    for (const each of [value ?? []].flat()) form.append(name, each);
  }
  return { body: form as never };
}

export const notify = (message: string) => notifications.show({ message, color: "green" });

interface ActionOptions<Result, Input> {
  /** What to tell the user afterwards. */
  done?: string | ((result: Result) => string);
  onSuccess?: (result: Result, input: Input) => void;
  /** The caller shows `error` itself. */
  inline?: boolean;
}

/** A change on the server. Every query is read again after it, and a failure is shown. */
export function useAction<Result, Input = void>(
  act: (input: Input) => Promise<Result>,
  { done, onSuccess, inline }: ActionOptions<Result, Input> = {},
) {
  return useMutation({
    mutationFn: act,
    onSuccess(result, input) {
      if (done) notify(typeof done === "string" ? done : done(result));
      onSuccess?.(result, input);
    },
    onError(error) {
      if (!inline) notifications.show({ message: error.message, color: "red", autoClose: 10_000 });
    },
  });
}

/** Has the browser fetch a file straight to disk, however large, and stay on this page. */
export function download(href: string, name = "") {
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

export function saveFile(name: string, content: Blob) {
  const href = URL.createObjectURL(content);
  download(href, name);
  URL.revokeObjectURL(href);
}
