import { Alert, Button, Center, Loader, Stack, Text, ThemeIcon } from "@mantine/core";
import { CircleAlert, Inbox, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { hasCode } from "@/api/client";
import { sentence } from "@/format/words";

export function Loading({ height = 160 }: { height?: number | string }) {
  return (
    <Center h={height} role="status" aria-label="Loading">
      <Loader size="sm" color="gray" />
    </Center>
  );
}

interface EmptyProps {
  icon?: LucideIcon;
  color?: string;
  title: string;
  /** What to do next. */
  children?: ReactNode;
  action?: ReactNode;
}

export function Empty({ icon: Icon = Inbox, color = "gray", title, children, action }: EmptyProps) {
  return (
    <Stack align="center" gap={6} py={40} px="md" ta="center">
      <ThemeIcon variant="light" color={color} size={36} radius="xl" mb={4}>
        <Icon />
      </ThemeIcon>
      <Text fw={600}>{title}</Text>
      {children && (
        <Text size="sm" c="dimmed" maw={440} style={{ overflowWrap: "anywhere", textWrap: "balance" }}>
          {children}
        </Text>
      )}
      {action && <div style={{ marginTop: 8 }}>{action}</div>}
    </Stack>
  );
}

type Failure = { message: string } | null | undefined;

export function ErrorState({ error, retry }: { error: Failure; retry?: () => unknown }) {
  const missing = hasCode(error, "not_found");
  return (
    <div role="alert">
      <Empty
        icon={CircleAlert}
        color="red"
        title={missing ? "Not found" : "This could not be loaded"}
        action={
          retry &&
          !missing && (
            <Button variant="default" onClick={() => retry()}>
              Try again
            </Button>
          )
        }
      >
        {sentence(error?.message ?? "")}
      </Empty>
    </div>
  );
}

/** A refusal, shown in the form that caused it. */
export function Problem({ error }: { error: Failure }) {
  return error ? (
    <Alert color="red" icon={<CircleAlert />} p="xs" style={{ overflowWrap: "anywhere" }}>
      {sentence(error.message)}
    </Alert>
  ) : null;
}

interface LoadedProps<Data> {
  query: { data: Data | undefined; error: Failure; refetch: () => unknown };
  children: (data: Data) => ReactNode;
}

/** Shows a query's data, or that it is loading or has failed. Data that could not be refreshed is greyed out. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>) {
  if (query.data === undefined || hasCode(query.error, "not_found")) {
    return query.error ? <ErrorState error={query.error} retry={query.refetch} /> : <Loading />;
  }
  return <div className={query.error ? "stale" : undefined}>{children(query.data)}</div>;
}
