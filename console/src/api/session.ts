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

/** Who is signed in: null for nobody. Reading it regularly also tells when the server is lost or back. */
export const useSession = () => useQuery({ queryKey: ["session"], queryFn: readSession });

/** Whether to offer what takes this role. The server has the last word. */
export function useMay(role: "operator" | "admin") {
  const { data } = useQuery({ queryKey: ["session"], queryFn: readSession, enabled: false });
  return !!data && RANKS.indexOf(data.role) >= RANKS.indexOf(role);
}

export async function signIn(given: Schemas["SignIn"]) {
  queries.setQueryData(["session"], await body(http.POST("/auth/session", { body: given })));
}

export async function signOut() {
  await http.DELETE("/auth/session");
  location.assign("/");
}
