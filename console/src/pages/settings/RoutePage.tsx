import { Button, Checkbox, Code, Select, SimpleGrid, Stack, TagsInput, TextInput } from "@mantine/core";
import { useState } from "react";
import { useLocation } from "wouter";
import { api, http, type Schemas, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { Card, Facts, PageHeader } from "@/components/layout";
import { Loaded, Problem } from "@/components/states";
import { exactDuration } from "@/format/exactDuration";
import { SelectionPicker } from "@/selection/SelectionPicker";
import { isComplete } from "@/selection/selection";
import { Overtaken, useEdit } from "./edit";

const PARENT = { label: "Notifications", href: "/settings/notifications" };

const EXAMPLES = {
  "E-mail": "mailtos://user:password@example.com?to=ops@example.com",
  Slack: "https://hooks.slack.com/services/…",
  Teams: "workflows://host/workflow-id/signature",
  Webhook: "jsons://host/path",
};
const SEVERITIES = Object.entries({
  warning: "Any",
  minor: "Minor or worse",
  major: "Major or worse",
  critical: "Critical",
}).map(([value, label]) => ({ value, label }));

const formOf = (route?: Schemas["Route"]) => ({
  name: route?.name ?? "",
  severity: route?.severity ?? "warning",
  alarms: route?.alarms ?? [],
  devices: (route?.devices ?? null) as Schemas["Selection-Input"] | null,
  cleared: route?.cleared ?? true,
  repeat: exactDuration(route?.repeat),
  gather: exactDuration(route?.gather ?? 5),
  enabled: route?.enabled ?? true,
});

function Editor({ stored }: { stored?: Schemas["Route"] }) {
  const edit = useEdit(`route.${stored?.name ?? ""}`, formOf(stored), stored?.version ?? 0);
  // The address holds a password, so it is no part of the draft that the browser keeps.
  const [url, setUrl] = useState("");
  const [, navigate] = useLocation();
  const isAdmin = useMay("admin");
  const { form, change } = edit;
  const { name, ...rules } = form;

  function leave() {
    edit.discard();
    navigate(PARENT.href);
  }
  const save = useAction(
    () =>
      http.PUT("/notifications/routes/{name}", {
        params: { path: { name } },
        body: {
          ...rules,
          repeat: rules.repeat.trim() || null,
          gather: rules.gather.trim() || 0,
          url: url.trim() || null,
          version: edit.version,
        },
      }),
    { inline: true, done: "Route saved.", onSuccess: leave },
  );
  const isTaken = !!api
    .useQuery("get", "/notifications/routes")
    .data?.some((each) => !stored && each.name === name);
  const isWhole = name && !isTaken && (stored || url) && (!form.devices || isComplete(form.devices));
  return (
    <div style={{ maxWidth: 760 }}>
      <PageHeader title={stored?.name ?? "New route"} parent={PARENT}>
        {edit.isChanged && (
          <Button variant="default" onClick={leave}>
            Discard
          </Button>
        )}
        {isAdmin && (
          <Button
            disabled={!edit.isChanged || edit.isOvertaken || !isWhole}
            loading={save.isPending}
            onClick={() => save.mutate()}
          >
            Save
          </Button>
        )}
      </PageHeader>
      <Stack gap="sm" component="fieldset" m={0} p={0} bd={0} miw={0} {...{ disabled: !isAdmin }}>
        <Overtaken edit={edit} />
        {!edit.isOvertaken && <Problem error={save.error} />}
        <Card title="Where to">
          <Stack gap="sm">
            {!stored && (
              <TextInput
                label="Name"
                placeholder="on-call"
                error={isTaken && "A route has this name already."}
                value={name}
                onChange={(event) => change({ name: event.target.value })}
              />
            )}
            <TextInput
              label="Address"
              description="An Apprise URL. It is stored encrypted, and never shown again."
              placeholder={stored && `Leave empty to keep the present one (${stored.service})`}
              autoComplete="off"
              spellCheck={false}
              value={url}
              onChange={(event) => {
                setUrl(event.target.value);
                change({});
              }}
            />
            <Facts
              facts={Object.entries(EXAMPLES).map(([kind, text]) => [kind, <Code key={kind}>{text}</Code>])}
            />
          </Stack>
        </Card>
        <Card title="Which alarms">
          <Stack gap="sm">
            <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
              <Select
                label="Severity"
                data={SEVERITIES}
                value={form.severity}
                onChange={(severity) => change({ severity: severity as typeof form.severity })}
              />
              <TagsInput
                label="Alarm names"
                placeholder={form.alarms.length ? undefined : "All alarms"}
                splitChars={[]}
                value={form.alarms}
                onChange={(alarms) => change({ alarms })}
              />
            </SimpleGrid>
            <Checkbox
              label="Only those of some devices"
              description="A route that names devices or alarms is not told of halted rollouts."
              checked={!!form.devices}
              onChange={(event) => change({ devices: event.target.checked ? {} : null })}
            />
            {form.devices && (
              <SelectionPicker value={form.devices} onChange={(devices) => change({ devices })} />
            )}
          </Stack>
        </Card>
        <Card title="How often">
          <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
            <TextInput
              label="Gather into one message"
              description="Until a lull of this length."
              value={form.gather}
              onChange={(event) => change({ gather: event.target.value })}
            />
            <TextInput
              label="Remind every"
              description="Such as 30m, until it is acknowledged."
              placeholder="Never"
              value={form.repeat}
              onChange={(event) => change({ repeat: event.target.value })}
            />
            <Checkbox
              label="Also say when an alarm clears"
              checked={form.cleared}
              onChange={(event) => change({ cleared: event.target.checked })}
            />
            <Checkbox
              label="The route is on"
              description={
                !form.enabled && !!stored?.waiting && `Saving drops the ${stored.waiting} waiting.`
              }
              checked={form.enabled}
              onChange={(event) => change({ enabled: event.target.checked })}
            />
          </SimpleGrid>
        </Card>
      </Stack>
    </div>
  );
}

export function RoutePage({ name }: { name?: string }) {
  const path = { name: name ?? "" };
  const stored = api.useQuery(
    "get",
    "/notifications/routes/{name}",
    { params: { path } },
    { enabled: !!name },
  );
  return name ? <Loaded query={stored}>{(route) => <Editor stored={route} />}</Loaded> : <Editor />;
}
