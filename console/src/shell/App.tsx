import { useWindowEvent } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { useEffect } from "react";
import { signIn, useSession } from "@/api/session";
import { ErrorState, Loading } from "@/components/states";
import { Shell } from "./Shell";
import { SignIn } from "./SignIn";

const linkInAddress = () => new URLSearchParams(location.hash.slice(1)).get("link");

export function App() {
  const session = useSession();
  const linkUse = useMutation({ mutationFn: (link: string) => signIn({ link }) });

  function followLink() {
    const link = linkInAddress();
    if (!link) return;
    history.replaceState(null, "", location.pathname + location.search);
    linkUse.mutate(link);
  }
  // biome-ignore lint/correctness/useExhaustiveDependencies: a link works once
  useEffect(followLink, []);
  useWindowEvent("hashchange", followLink);

  if (session.data) return <Shell session={session.data} />;
  if (session.isPending || linkUse.isPending) return <Loading />;
  if (session.data === undefined) return <ErrorState error={session.error} retry={session.refetch} />;
  return <SignIn problem={linkUse.error} />;
}
