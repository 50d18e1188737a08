import { Alert, AppShell, Badge, Burger, Button, Group, NavLink } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { Compass, WifiOff } from "lucide-react";
import { Link, useLocation } from "wouter";
import { api, lostSince, type Schemas } from "@/api/client";
import { Empty } from "@/components/states";
import { formatCompact } from "@/format/numbers";
import { formatTime } from "@/format/time";
import { Account } from "./Account";
import { Boundary } from "./Boundary";
import { Logo } from "./Logo";
import classes from "./Shell.module.css";
import { SECTIONS, sectionAt } from "./sections";

function RaisedAlarms() {
  const { data } = api.useQuery("get", "/alarms", { params: { query: { status: ["raised"], limit: 1 } } });
  return data?.total ? <Badge color="red">{formatCompact(data.total)}</Badge> : null;
}

function LostConnection() {
  const since = lostSince.useValue();
  if (since === null) return null;
  return (
    <Alert color="orange" variant="filled" icon={<WifiOff />} className={classes.lost} py={8}>
      Connection lost at {formatTime(since)}. What you see is stale. Reconnecting…
    </Alert>
  );
}

export function Shell({ session }: { session: Schemas["Session"] }) {
  const [path] = useLocation();
  const [opened, menu] = useDisclosure();
  const current = sectionAt(path);
  return (
    <AppShell
      header={{ height: { base: 48, sm: 0 } }}
      navbar={{ width: 200, breakpoint: "sm", collapsed: { mobile: !opened } }}
      padding={{ base: "sm", sm: "lg" }}
      transitionDuration={0}
      className={classes.shell}
    >
      <a href="#main" className="skip-link">
        Skip to the page
      </a>
      <AppShell.Header hiddenFrom="sm">
        <Group h="100%" px="sm" gap="sm">
          <Burger opened={opened} onClick={menu.toggle} size="sm" aria-label="Menu" aria-expanded={opened} />
          <Logo />
        </Group>
      </AppShell.Header>
      <AppShell.Navbar p="xs" aria-label="Sections" className={classes.navbar} data-opened={opened}>
        <AppShell.Section visibleFrom="sm" px={8} pt={12} pb="lg">
          <Logo />
        </AppShell.Section>
        <AppShell.Section grow>
          {SECTIONS.map((section) => (
            <NavLink
              key={section.path}
              component={Link}
              href={section.path}
              label={section.label}
              leftSection={<section.Icon />}
              rightSection={section.path === "/alarms" && <RaisedAlarms />}
              aria-current={section === current ? "page" : undefined}
              className={classes.link}
              onClick={menu.close}
            />
          ))}
        </AppShell.Section>
        <Account session={session} />
      </AppShell.Navbar>
      <AppShell.Main id="main">
        <LostConnection />
        <Boundary key={current?.path}>
          {current ? (
            <current.Page />
          ) : (
            <Empty
              icon={Compass}
              title="There is no such page"
              action={
                <Button component={Link} href="/">
                  Go to the overview
                </Button>
              }
            />
          )}
        </Boundary>
      </AppShell.Main>
    </AppShell>
  );
}
