import { Button, Checkbox, Grid, Select, SimpleGrid, Stack, TagsInput, TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { api, http, type Schemas, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { Card, PageHeader } from "@/components/layout";
import { Loaded, Problem } from "@/components/states";
import { useDraft } from "@/components/useDraft";
import { Overtaken, useEdit } from "./edit";
import { MappingPreview, type Sample } from "./MappingPreview";
import { BLANK_RULE, PRESETS, type Rule } from "./mapping";

const PARENT = { label: "Mappings", href: "/settings/mappings" };

type TextKey = "device" | "device_field" | "time_field" | "age_field" | "rows" | "values" | "metric";

function RuleFields({
  rule,
  change,
  name,
}: {
  rule: Rule;
  change: (part: Partial<Rule>) => void;
  name: ReactNode;
}) {
  const field = (key: TextKey, label: string, placeholder: string) => (
    <TextInput
      label={label}
      placeholder={placeholder}
      spellCheck={false}
      value={rule[key] ?? ""}
      onChange={(event) => change({ [key]: event.target.value || null })}
    />
  );
  const rename = (pairs: string[]) =>
    change({
      rename: Object.fromEntries(
        pairs.map((pair) => pair.split(/\s*=\s*(.*)/, 2)).map(([old, next]) => [old, next ?? ""]),
      ),
    });
  return (
    <>
      <Card title="Topic and device">
        <Stack gap="sm">
          {name}
          <TextInput
            label="Topic pattern"
            description="A {slot} names part of the topic. + matches one level, and a final # the rest."
            placeholder="sensors/{device}/{metric}"
            spellCheck={false}
            value={rule.topic}
            onChange={(event) => change({ topic: event.target.value })}
          />
          <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
            {field("device", "Device's name, from slots or {sender}", "{device}")}
            {field("device_field", "Or the field that names it", "None")}
          </SimpleGrid>
          <TagsInput
            label="Other topics that a device may use"
            placeholder={rule.device_topics.length ? undefined : "cmnd/{device}/#"}
            value={rule.device_topics}
            onChange={(device_topics) => change({ device_topics })}
          />
        </Stack>
      </Card>
      <Card title="Values">
        <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
          {field("rows", "Field that holds an array of rows", "None")}
          {field("values", "Field that holds the values", "The whole payload")}
          {field("metric", "Metric of a bare value, or a prefix", "{metric}")}
          <TagsInput
            label="Rename metrics"
            placeholder="old=new"
            splitChars={[]}
            value={Object.entries(rule.rename).map((pair) => pair.join("="))}
            onChange={rename}
          />
          <TagsInput
            label="Fields to leave out"
            placeholder={rule.ignore.length ? undefined : "* is a wildcard"}
            style={{ gridColumn: "1 / -1" }}
            value={rule.ignore}
            onChange={(ignore) => change({ ignore })}
          />
          <Checkbox
            label='Read text such as "21.5" as a number'
            checked={rule.quoted_numbers}
            onChange={(event) => change({ quoted_numbers: event.target.checked })}
          />
        </SimpleGrid>
      </Card>
      <Card title="Time">
        <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
          {field("time_field", "Field with the time", "None: the arrival counts")}
          {field("age_field", "Field with the age in seconds", "None")}
          {rule.time_field && (
            <>
              <Select
                label="Unit of a number"
                data={["s", "ms", "us", "ns"]}
                value={rule.time_unit}
                onChange={(unit) => change({ time_unit: unit as Rule["time_unit"] })}
              />
              <TextInput
                label="Zone of a time without an offset"
                value={rule.timezone}
                onChange={(event) => change({ timezone: event.target.value })}
              />
            </>
          )}
        </SimpleGrid>
      </Card>
    </>
  );
}

function Editor({ stored }: { stored?: Schemas["Mapping"] }) {
  const known = stored?.name ?? "";
  const edit = useEdit(
    `mapping.${known}`,
    { name: known, ...(stored?.rule ?? BLANK_RULE) },
    stored?.version ?? 0,
  );
  const [sample, setSample, discardSample] = useDraft<Sample>(`sample.${known}`);
  const presets = api.useQuery("get", "/mapping-presets", {}, { refetchInterval: false }).data ?? {};
  const [, navigate] = useLocation();
  const mayAct = useMay("operator");
  const { name, ...rule } = edit.form;

  function leave() {
    edit.discard();
    discardSample();
    navigate(PARENT.href);
  }
  const save = useAction(
    () =>
      http.PUT("/mappings/{name}", {
        params: { path: { name }, query: { version: edit.version } },
        body: rule,
      }),
    { inline: true, done: "Saved. It applies from the next message on.", onSuccess: leave },
  );
  const isTaken = !!api.useQuery("get", "/mappings").data?.some((each) => !stored && each.name === name);
  function adopt(preset: string | null) {
    if (!preset) return;
    edit.change({ ...presets[preset], name: name || preset });
    if (!sample?.topic) setSample({ topic: "", payload: PRESETS[preset]?.payload ?? "" });
  }
  const nameFields = !stored && (
    <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
      <TextInput
        label="Name"
        error={isTaken && "A mapping has this name already."}
        value={name}
        onChange={(event) => edit.change({ name: event.target.value })}
      />
      <Select
        label="Start from a preset"
        placeholder="Choose one"
        data={Object.keys(presets).map((value) => ({ value, label: PRESETS[value]?.label ?? value }))}
        onChange={adopt}
      />
    </SimpleGrid>
  );
  return (
    <>
      <PageHeader title={stored?.name ?? "New mapping"} parent={PARENT}>
        {mayAct && edit.isChanged && (
          <Button variant="default" onClick={leave}>
            Discard
          </Button>
        )}
        {mayAct && (
          <Button
            disabled={!edit.isChanged || edit.isOvertaken || !name || isTaken || !rule.topic}
            loading={save.isPending}
            onClick={() => save.mutate()}
          >
            Save
          </Button>
        )}
      </PageHeader>
      <Grid gutter="sm">
        <Grid.Col span={{ base: 12, md: 6.5 }}>
          <Stack gap="sm" component="fieldset" m={0} p={0} bd={0} miw={0} {...{ disabled: !mayAct }}>
            <Overtaken edit={edit} />
            {!edit.isOvertaken && <Problem error={save.error} />}
            <RuleFields rule={rule} change={edit.change} name={nameFields} />
          </Stack>
        </Grid.Col>
        <Grid.Col span={{ base: 12, md: 5.5 }}>
          <MappingPreview rule={rule} sample={sample ?? { topic: "", payload: "" }} onChange={setSample} />
        </Grid.Col>
      </Grid>
    </>
  );
}

export function MappingPage({ name }: { name?: string }) {
  const path = { name: name ?? "" };
  const stored = api.useQuery("get", "/mappings/{name}", { params: { path } }, { enabled: !!name });
  return name ? <Loaded query={stored}>{(mapping) => <Editor stored={mapping} />}</Loaded> : <Editor />;
}
