import { Anchor, Box, Group, Paper, Tabs, type TabsListProps, Text, Title } from "@mantine/core";
import { useDocumentTitle, useElementSize } from "@mantine/hooks";
import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { useEffect } from "react";
import { Link, useLocation } from "wouter";

interface PageHeaderProps {
  title: string;
  /** The page above this one. */
  parent?: { label: string; href: string };
  badge?: ReactNode;
  description?: ReactNode;
  /** The page's actions. */
  children?: ReactNode;
}

export function PageHeader({ title, parent, badge, description, children }: PageHeaderProps) {
  useDocumentTitle(`${title} · Fleetward`);
  return (
    <Group justify="space-between" align="flex-start" gap="xs" mb="md">
      <Box miw={0}>
        <Group gap={8} mih={36} style={{ rowGap: 0 }}>
          {parent && (
            <>
              <Anchor component={Link} href={parent.href} c="dimmed" size="lg">
                {parent.label}
              </Anchor>
              <ChevronRight color="var(--mantine-color-dimmed)" />
            </>
          )}
          <Title order={1} style={{ overflowWrap: "anywhere" }}>
            {title}
          </Title>
          {badge}
        </Group>
        {description && (
          <Text component="div" size="sm" c="dimmed">
            {description}
          </Text>
        )}
      </Box>
      {children && <Group gap="xs">{children}</Group>}
    </Group>
  );
}

/** On a phone, tabs scroll sideways. This keeps the chosen one in view. */
export function TabList({ chosen, ...rest }: TabsListProps & { chosen?: string }) {
  const { ref: list, width } = useElementSize<HTMLDivElement>();
  useEffect(() => {
    const tab = chosen && width && list.current?.querySelector<HTMLElement>("[data-active]");
    if (tab)
      list.current?.scrollTo({ left: tab.offsetLeft - (list.current.clientWidth - tab.clientWidth) / 2 });
  }, [chosen, width, list]);
  return <Tabs.List ref={list} {...rest} />;
}

/** Tabs that are pages, each with its own address. */
export function PageTabs({ tabs }: { tabs: { label: string; href: string }[] }) {
  const [path, navigate] = useLocation();
  const current = tabs.findLast((tab) => path.startsWith(tab.href)) ?? tabs[0];
  return (
    <Tabs value={current?.href} onChange={(href) => href && navigate(href)} mb="md">
      <TabList chosen={current?.href}>
        {tabs.map((tab) => (
          <Tabs.Tab key={tab.href} value={tab.href} aria-controls="main">
            {tab.label}
          </Tabs.Tab>
        ))}
      </TabList>
    </Tabs>
  );
}

interface CardProps {
  title?: string;
  actions?: ReactNode;
  /** No padding, for a table or list that runs from edge to edge. */
  flush?: boolean;
  children: ReactNode;
}

export function Card({ title, actions, flush, children }: CardProps) {
  return (
    <Paper withBorder component="section" aria-label={title} miw={0} style={{ overflow: "clip" }}>
      {title && (
        <Group justify="space-between" gap="xs" px="md" py={8} mih={46}>
          <Title order={2} style={{ overflowWrap: "anywhere" }}>
            {title}
          </Title>
          {actions && <Group gap="xs">{actions}</Group>}
        </Group>
      )}
      <Box p={flush ? 0 : "md"} pt={title || flush ? 0 : "md"}>
        {children}
      </Box>
    </Paper>
  );
}

export function Stat({
  label,
  value,
  hint,
  href,
}: {
  label: string;
  value: ReactNode;
  hint?: ReactNode;
  href?: string;
}) {
  return (
    <Paper
      withBorder
      p="md"
      miw={0}
      c="inherit"
      td="none"
      renderRoot={(props) => (href ? <Link href={href} {...props} /> : <div {...props} />)}
    >
      <Text size="sm" c="dimmed" fw={500}>
        {label}
      </Text>
      <Text component="div" fz={26} fw={600} lh={1.35} lts={-0.5} className="numeric">
        {value}
      </Text>
      {hint && (
        <Text component="div" size="xs" c="dimmed">
          {hint}
        </Text>
      )}
    </Paper>
  );
}

/** Names and their values, in two columns. Those without a value are left out. */
export function Facts({ facts }: { facts: [name: string, value: ReactNode][] }) {
  return (
    <Box
      component="dl"
      m={0}
      fz="sm"
      display="grid"
      style={{ gridTemplateColumns: "fit-content(40%) 1fr", gap: "8px 24px", overflowWrap: "anywhere" }}
    >
      {facts
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <Box key={name} display="contents">
            <Box component="dt" c="dimmed">
              {name}
            </Box>
            <Box component="dd" m={0}>
              {value}
            </Box>
          </Box>
        ))}
    </Box>
  );
}
