import { useWindowEvent } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useEffect } from "react";
import { signIn, useSession } from "@/api/session";
import { ErrorState, Loading } from "@/components/states";
import { Shell } from "./Shell";
import { SignIn } from "./SignIn";

/** The address may hold a sign-in link, or why a sign-in through OpenID Connect has failed. */
async function followAddress() {
  const { link, error } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (link || error) history.replaceState(null, "", location.pathname + location.search);
  if (error) throw new Error(error);
  if (link) await signIn({ link });
}

export function App() {
  const session = useSession();
  const { mutate: follow, error, isPending } = useMutation({ mutationFn: followAddress });
  useEffect(() => {
    if (location.hash) follow();
  }, [follow]);
  useWindowEvent("hashchange", () => follow());

  if (session.data) return <Shell session={session.data} />;
  if (session.isPending || isPending) return <Loading />;
  if (session.data === undefined) return <ErrorState error={session.error} retry={session.refetch} />;
  return <SignIn problem={error} />;
}
