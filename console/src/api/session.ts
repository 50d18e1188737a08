import { useQuery } from "@tanstack/react-query";
import { body, hasCode, http, queries, type Schemas } from "./client";

const RANKS: Schemas["Role"][] = ["viewer", "operator", "admin"];

async function readSession() {
  try {
    return await body(http.GET("/auth/session"));
  } catch (error) {
    if (hasCode(error, "unauthenticated")) return null;
    throw error;
  }
}

const SESSION = { queryKey: ["session"], queryFn: readSession };

/** Who is signed in: null for nobody. Reading it regularly also tells when the server is lost or back. */
export const useSession = () => useQuery(SESSION);

// Asked at once, so that the answer comes while the first page is set up.
void queries.prefetchQuery(SESSION);

/** Whether to offer what takes this role. The server has the last word. */
export function useMay(role: "operator" | "admin") {
  const { data } = useQuery({ ...SESSION, enabled: false });
  return !!data && RANKS.indexOf(data.role) >= RANKS.indexOf(role);
}

export async function signIn(given: Schemas["SignIn"]) {
  const session = await body(http.POST("/auth/session", { body: given }));
  // A check that left without the cookie must not undo this.
  await queries.cancelQueries(SESSION);
  queries.setQueryData(SESSION.queryKey, session);
}

export async function signOut() {
  await http.DELETE("/auth/session");
  location.assign("/");
}
