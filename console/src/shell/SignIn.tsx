import { Button, Center, Code, Paper, PasswordInput, Stack, Text, Title } from "@mantine/core";
import { useState } from "react";
import { useAction } from "@/api/client";
import { signIn } from "@/api/session";
import { Problem } from "@/components/states";
import { Logo } from "./Logo";

export function SignIn({ problem }: { problem: Error | null }) {
  const [key, setKey] = useState("");
  const attempt = useAction(() => signIn({ key }), { inline: true });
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
          <PasswordInput
            label="API key"
            placeholder="ID:SECRET"
            autoComplete="current-password"
            autoFocus
            value={key}
            onChange={(event) => setKey(event.target.value)}
          />
          <Problem error={attempt.error ?? problem} />
          <Button type="submit" loading={attempt.isPending} disabled={!key}>
            Sign in
          </Button>
          <Text size="xs" c="dimmed">
            A new server prints a sign-in link when <Code>fleetward serve</Code> starts.
          </Text>
        </Stack>
      </Paper>
    </Center>
  );
}
