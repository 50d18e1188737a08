import { Button, Checkbox, Grid, Group, Select, Stack, Text, TextInput } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData } from "@tanstack/react-query";
import { Upload } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { api, http, useAction } from "@/api/client";
import { ArtifactUpload } from "@/components/ArtifactUpload";
import { href } from "@/components/address";
import { JsonField, parseObject } from "@/components/JsonField";
import { Card, PageHeader } from "@/components/layout";
import { Problem } from "@/components/states";
import { useDraft } from "@/components/useDraft";
import { LOCAL_ZONE } from "@/format/time";
import { counted } from "@/format/words";
import { SelectionPicker } from "@/selection/SelectionPicker";
import { isComplete, usePreview } from "@/selection/selection";
import { type Form, type FormProps, NEW_FORM, planOf } from "./form";
import { Outlook } from "./Outlook";
import { bind, PacingFields } from "./PacingFields";
import { artifactName, at } from "./rollout";

function Payload(props: FormProps) {
  const { form, change } = props;
  const artifacts = api.useQuery("get", "/artifacts");
  const [uploading, setUploading] = useState(false);
  return (
    <Stack gap="sm">
      <Group gap="xs" align="flex-start">
        <TextInput flex="1 1 180px" label="Name" placeholder="firmware-1-4" {...bind(props, "name")} />
        <TextInput
          flex="2 1 180px"
          label="Description"
          placeholder="Optional"
          {...bind(props, "description")}
        />
      </Group>
      <Group gap="xs" align="flex-end">
        <Select
          flex={1}
          label="Artifact"
          placeholder="None"
          searchable
          clearable
          data={artifacts.data?.map((each) => ({ value: each.sha256, label: artifactName(each) }))}
          value={form.artifact}
          onChange={(artifact) => change({ artifact })}
        />
        <Button variant="default" leftSection={<Upload />} onClick={() => setUploading(true)}>
          Upload
        </Button>
      </Group>
      <JsonField
        label="Document"
        description="JSON that each device gets, with the artifact or in place of one."
        placeholder='{"operation": "reboot"}'
        minRows={2}
        value={form.document}
        onChange={(document) => change({ document })}
      />
      {uploading && (
        <ArtifactUpload
          onUploaded={({ sha256 }) => change({ artifact: sha256 })}
          onClose={() => setUploading(false)}
        />
      )}
    </Stack>
  );
}

function missingFrom(form: Form) {
  if (!form.name.trim()) return "Give it a name.";
  if (!parseObject(form.document)) return "Mend the document.";
  if (!form.artifact && !form.document.trim() && !form.template)
    return "Choose an artifact, or write a document.";
  return isComplete(form.selection) ? null : "Choose its devices.";
}

function Review({ form, onStarted }: { form: Form; onStarted: () => void }) {
  const [settled] = useDebouncedValue(form, 300);
  const [accepted, setAccepted] = useState("");
  const missing = missingFrom(settled);
  const request = {
    ...planOf(settled, LOCAL_ZONE),
    name: settled.name.trim(),
    selection: settled.selection,
    template: settled.template,
  };
  const devices = usePreview(settled.selection);
  const outlook = api.useQuery(
    "post",
    "/rollouts/preview",
    { body: request },
    { enabled: !missing, placeholderData: keepPreviousData },
  );
  const plan = missing || outlook.error ? undefined : outlook.data;
  const selection =
    plan?.selection ?? (isComplete(settled.selection) && !devices.error ? devices.data : undefined);

  // Consent is to these very doubts: new ones need it again.
  const doubts = selection?.problems.join() ?? "";
  const start = useAction(
    () =>
      http.POST("/rollouts", {
        body: { ...request, accept_doubtful_exclusions: !!doubts && accepted === doubts },
      }),
    { inline: true, onSuccess: onStarted },
  );
  const keep = useAction(
    () => http.PUT("/rollout-templates/{name}", { ...at(request.name), body: planOf(settled, LOCAL_ZONE) }),
    { done: `Saved as the template ${request.name}.` },
  );
  const templates = api.useQuery("get", "/rollout-templates");
  const isCurrent = plan && settled === form && !outlook.isPlaceholderData;
  return (
    <Stack gap="sm">
      {selection && <Outlook selection={selection} outlook={plan} />}
      {missing ? (
        <Text size="sm" c="dimmed">
          {missing}
        </Text>
      ) : (
        <Problem error={outlook.error ?? start.error} />
      )}
      {doubts && (
        <Checkbox
          label="I have checked the exclude list"
          checked={accepted === doubts}
          onChange={(event) => setAccepted(event.target.checked ? doubts : "")}
        />
      )}
      <Button
        disabled={!isCurrent || (!!doubts && accepted !== doubts)}
        loading={start.isPending}
        onClick={() => start.mutate()}
      >
        {plan ? `Start on ${counted(plan.count, "device")}` : "Start"}
      </Button>
      {plan && !form.template && !templates.data?.some((template) => template.name === request.name) && (
        <Button variant="subtle" size="xs" onClick={() => keep.mutate()}>
          Save the plan as a template
        </Button>
      )}
    </Stack>
  );
}

export default function NewRollout() {
  const [draft, setDraft, discard] = useDraft<Form>("rollout");
  const [, navigate] = useLocation();
  const form = draft ?? NEW_FORM;
  const change = (part: Partial<Form>) => setDraft({ ...form, ...part });
  const templates = api.useQuery("get", "/rollout-templates").data?.map((template) => template.name) ?? [];
  function started() {
    discard();
    navigate(href.rollout(form.name.trim()));
  }
  return (
    <>
      <PageHeader title="New rollout" parent={{ label: "Rollouts", href: "/rollouts" }}>
        {draft && (
          <Button variant="default" onClick={discard}>
            Clear the form
          </Button>
        )}
      </PageHeader>
      <Grid gutter="sm" maw={1200}>
        <Grid.Col span={{ base: 12, md: 7.5 }}>
          <Stack gap="sm">
            <Card title="1. What to send">
              <Payload form={form} change={change} />
            </Card>
            <Card title="2. Which devices">
              <SelectionPicker
                expanded
                value={form.selection}
                onChange={(selection) => change({ selection })}
              />
              <Checkbox
                mt="sm"
                label="Also reach devices that match later"
                checked={form.continuous}
                onChange={(event) => change({ continuous: event.target.checked })}
              />
            </Card>
            <Card
              title="3. How fast"
              actions={
                (templates.length > 0 || form.template) && (
                  <Select
                    size="xs"
                    aria-label="Template"
                    placeholder="Use a template"
                    clearable
                    data={templates}
                    value={form.template}
                    onChange={(template) => change({ template })}
                  />
                )
              }
            >
              {form.template ? (
                <Text size="sm">The template {form.template} gives the waves, gates and limits.</Text>
              ) : (
                <PacingFields form={form} change={change} />
              )}
            </Card>
          </Stack>
        </Grid.Col>
        <Grid.Col span={{ base: 12, md: 4.5 }}>
          <div style={{ position: "sticky", top: 20 }}>
            <Card title="Preview">
              <Review form={form} onStarted={started} />
            </Card>
          </div>
        </Grid.Col>
      </Grid>
    </>
  );
}
