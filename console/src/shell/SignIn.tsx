import {
  Anchor,
  Button,
  Center,
  Code,
  Divider,
  Paper,
  PasswordInput,
  Stack,
  Text,
  TextInput,
  Title,
} from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { useState } from "react";
import { API_ROOT, api, useAction } from "@/api/client";
import { signIn } from "@/api/session";
import { Problem } from "@/components/states";
import { Logo } from "./Logo";

/** Where the page that was asked for is noted, while the identity provider has the window. */
export const RETURN_TO = "fleetward.return";

export function SignIn({ problem }: { problem: { message: string } | null }) {
  useDocumentTitle("Sign in · Fleetward");
  const [byKey, setByKey] = useState(false);
  const [name, setName] = useState("");
  const [secret, setSecret] = useState("");
  const methods = api.useQuery("get", "/auth/methods", {}, { refetchInterval: false });
  const attempt = useAction(() => signIn(byKey ? { key: secret } : { name, password: secret }), {
    inline: true,
  });
  return (
    <Center component="main" mih="100dvh" p="md">
      <Paper
        withBorder
        p="xl"
        w={380}
        component="form"
        onSubmit={(event) => {
          event.preventDefault();
          attempt.mutate();
        }}
      >
        <Stack>
          <Logo />
          <Title order={1}>Sign in</Title>
          {methods.data?.openid_connect && (
            <>
              <Button
                component="a"
                href={`${API_ROOT}/auth/oidc`}
                variant="default"
                onClick={() => sessionStorage.setItem(RETURN_TO, location.pathname + location.search)}
              >
                Sign in with your organisation
              </Button>
              <Divider label="or" />
            </>
          )}
          {!byKey && (
            <TextInput
              label="Name"
              autoComplete="username"
              autoCapitalize="off"
              autoFocus
              value={name}
              onChange={(event) => setName(event.target.value)}
            />
          )}
          <PasswordInput
            label={byKey ? "API key" : "Password"}
            placeholder={byKey ? "ID:SECRET" : undefined}
            autoComplete="current-password"
            value={secret}
            onChange={(event) => setSecret(event.target.value)}
          />
          <Problem error={attempt.error ?? problem} />
          <Button type="submit" loading={attempt.isPending}>
            Sign in
          </Button>
          <Anchor
            component="button"
            type="button"
            size="sm"
            onClick={() => {
              setByKey(!byKey);
              setSecret("");
            }}
          >
            {byKey ? "Use a name and a password" : "Use an API key"}
          </Anchor>
          <Text size="xs" c="dimmed" ta="center">
            On a new server, open the link that <Code>fleetward serve</Code> printed.
          </Text>
        </Stack>
      </Paper>
    </Center>
  );
}
