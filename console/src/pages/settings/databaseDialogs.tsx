import { Alert, Button, Select, SimpleGrid, TagsInput, TextInput } from "@mantine/core";
import { useState } from "react";
import { body, http, type Schemas, useAction } from "@/api/client";
import { DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Facts } from "@/components/layout";
import { Problem } from "@/components/states";
import { useDraft } from "@/components/useDraft";
import { zoneNames } from "@/format/time";
import { asText, sentence } from "@/format/words";
import { QueryInput } from "@/selection/QueryInput";

/** The URL holds a password, so it is no part of the draft that the browser keeps. */
function useForm<Form extends { name: string; table: string }>(name: string, blank: Form) {
  const [draft, setDraft, discard] = useDraft<Form>(name);
  const [url, setUrl] = useState("");
  const form = draft ?? blank;
  const change = (part: Partial<Form>) => setDraft({ ...form, ...part });
  const field = (key: keyof Form & string, label: string, placeholder?: string) => (
    <TextInput
      label={label}
      placeholder={placeholder}
      spellCheck={false}
      value={String(form[key] ?? "")}
      onChange={(event) => change({ [key]: event.target.value || undefined } as Partial<Form>)}
    />
  );
  const urlField = (
    <TextInput
      label="Database URL"
      description="It is stored encrypted, and shown without its password."
      placeholder="postgresql://user:password@host/name"
      autoComplete="off"
      spellCheck={false}
      value={url}
      onChange={(event) => setUrl(event.target.value.trim())}
    />
  );
  return { form, url, change, field, urlField, discard };
}

export function NewSource({ onClose }: { onClose: () => void }) {
  const { form, url, change, field, urlField, discard } = useForm<Omit<Schemas["NewSource"], "url">>(
    "source",
    { name: "", table: "" },
  );
  const request = { ...form, url };
  // Only on request: a preview as one types would send the password to every half-written host.
  const preview = useAction(
    (source: typeof request) =>
      body(http.POST("/sources", { params: { query: { preview: true } }, body: source })),
    { inline: true },
  );
  const isCurrent = JSON.stringify(preview.variables) === JSON.stringify(request);
  const seen = isCurrent ? preview.data : undefined;
  return (
    <FormDialog
      title="New source"
      submit="Add the source"
      size="xl"
      done="Source added."
      disabled={!seen}
      onSubmit={() => http.POST("/sources", { body: request }).then(discard)}
      onClose={onClose}
    >
      {urlField}
      <SimpleGrid cols={{ base: 1, xs: 3 }} spacing="sm">
        {field("name", "Name")}
        {field("table", "Table or view")}
        <Select
          label="Zone of times without one"
          searchable
          clearable
          limit={50}
          data={zoneNames(form.timezone)}
          value={form.timezone ?? null}
          onChange={(timezone) => change({ timezone })}
        />
        {field("device_column", "Device column", "Guessed")}
        {field("time_column", "Time column", "Guessed")}
        {field("metric_column", "Metric column", "Guessed, if any")}
        <TagsInput
          label="Value columns"
          placeholder={form.value_columns?.length ? undefined : "Guessed"}
          value={form.value_columns ?? []}
          onChange={(value_columns) => change({ value_columns })}
        />
        {field("device", "Device, if no column has it")}
        {field("look_back", "How late a row may be", "1m")}
      </SimpleGrid>
      <Button
        variant="default"
        w="fit-content"
        disabled={!url || !form.name || !form.table}
        loading={preview.isPending}
        onClick={() => preview.mutate(request)}
      >
        Preview the first rows
      </Button>
      <Problem error={preview.error} />
      {seen && (
        <>
          <Facts
            facts={[
              ["Device", seen.layout.device_column ?? seen.layout.device],
              ["Time", seen.layout.time_column],
              ["Metric", seen.layout.metric_column],
              ["Values", seen.layout.value_columns.join(", ")],
            ]}
          />
          {seen.warnings.map((warning) => (
            <Alert key={warning} color="yellow" p="xs">
              {sentence(warning)}
            </Alert>
          ))}
          <DataTable
            label="First rows"
            rows={[...seen.rows.entries()]}
            rowKey={([place]) => place}
            columns={Object.keys(seen.rows[0] ?? {}).map((title) => ({
              title,
              cell: ([, row]) => asText(row[title]),
            }))}
          />
        </>
      )}
    </FormDialog>
  );
}

export function NewSink({ sources, onClose }: { sources: Schemas["Source"][]; onClose: () => void }) {
  const { form, url, change, field, urlField, discard } = useForm<Schemas["NewSink"]>("sink", {
    name: "",
    table: "",
    query: "*",
  });
  return (
    <FormDialog
      title="New sink"
      submit="Create the table"
      size="lg"
      done="Sink added."
      disabled={!form.name || !form.table || !(form.source || url)}
      onSubmit={() => http.POST("/sinks", { body: { ...form, url: form.source ? null : url } }).then(discard)}
      onClose={onClose}
    >
      <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
        {field("name", "Name")}
        {field("table", "Table to create")}
      </SimpleGrid>
      <Select
        label="In the database of"
        placeholder="No source: give a URL"
        clearable
        data={sources.map((source) => source.name)}
        value={form.source ?? null}
        onChange={(source) => change({ source })}
      />
      {!form.source && urlField}
      <TagsInput
        label="Metrics"
        placeholder={form.source && !form.metrics?.length ? "The source's" : undefined}
        splitChars={[]}
        value={form.metrics ?? []}
        onChange={(metrics) => change({ metrics })}
      />
      <QueryInput label="Devices" value={form.query ?? ""} onChange={(query) => change({ query })} />
      {field("category", "Also sum up by the attribute", "category")}
    </FormDialog>
  );
}
