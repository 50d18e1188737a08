import { Button, Checkbox, Group, Stack, Text, TextInput } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData } from "@tanstack/react-query";
import { Circle, CircleCheck } from "lucide-react";
import { useState } from "react";
import { api, http, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { FormDialog } from "@/components/FormDialog";
import { parseObject } from "@/components/JsonField";
import { Card } from "@/components/layout";
import { Problem } from "@/components/states";
import { counted, sentence } from "@/format/words";
import { isComplete, usePreview } from "@/selection/selection";
import { faultAt } from "../fields";
import { at, REFRESH_MS } from "../rollout";
import { type Form, planOf } from "./form";
import { Audience, Course } from "./Outlook";

const hasPayload = ({ plan, document }: Form) =>
  !!parseObject(document) && !!(plan.artifact || document.trim());

/** What the server says that the form would do. */
export function useOutlook(form: Form) {
  const typed = JSON.stringify(form);
  const [text] = useDebouncedValue(typed, 300);
  const settled: Form = JSON.parse(text);
  const { name, selection } = settled;
  const isReady = hasPayload(settled) && isComplete(selection);
  const devices = usePreview(isReady ? {} : selection);
  const whole = api.useQuery(
    "post",
    "/rollouts/preview",
    { body: { ...planOf(settled), name: name || "unnamed", selection } },
    {
      enabled: isReady,
      placeholderData: keepPreviousData,
      // Asking again would make a refusal blink.
      refetchInterval: ({ state }) => !state.error && REFRESH_MS * 2,
    },
  );
  const namesake = api.useQuery("get", "/rollouts/{name}", at(name), {
    enabled: !!name,
    refetchInterval: false,
  });
  const refusal = isReady ? whole.error : null;
  const data = isReady && !refusal ? whole.data : undefined;
  const misnamed = faultAt("name", refusal?.message);
  return {
    data,
    refusal,
    selection:
      data?.selection ?? (!isReady && isComplete(selection) && !devices.error ? devices.data : undefined),
    nameFault: namesake.isSuccess ? "A rollout has this name already." : misnamed && sentence(misnamed),
    /** Whether it is of the form as it stands, so that what is started is what was shown. */
    isCurrent: text === typed && !whole.isPlaceholderData,
  };
}

function Checklist({ steps }: { steps: [words: string, done: boolean][] }) {
  return (
    <Stack gap={6}>
      {steps.map(([words, done]) => (
        <Group key={words} gap={8} wrap="nowrap" c={done ? "dimmed" : undefined} fz="sm">
          {done ? (
            <CircleCheck color="var(--mantine-color-green-text)" aria-label="Done" role="img" />
          ) : (
            <Circle />
          )}
          {words}
        </Group>
      ))}
    </Stack>
  );
}

function SaveTemplate({ form, onClose }: { form: Form; onClose: () => void }) {
  const [name, setName] = useState("");
  const exists = api.useQuery("get", "/rollout-templates").data?.some((each) => each.name === name);
  return (
    <FormDialog
      title="Save as a template"
      submit={exists ? "Replace 1 template" : "Save"}
      done="Template saved."
      danger={exists}
      disabled={!name}
      onSubmit={() => http.PUT("/rollout-templates/{name}", { ...at(name), body: planOf(form) })}
      onClose={onClose}
    >
      <TextInput
        label="Template name"
        description="It keeps all of this form but the name and the devices."
        data-autofocus
        value={name}
        onChange={(event) => setName(event.target.value)}
      />
    </FormDialog>
  );
}

interface Props {
  form: Form;
  outlook: ReturnType<typeof useOutlook>;
  onChange: (form: Form) => void;
  onStarted: () => void;
}

export function Review({
  form,
  outlook: { data, selection, refusal, nameFault, isCurrent },
  onChange,
  onStarted,
}: Props) {
  const mayAct = useMay("operator");
  const [saving, setSaving] = useState(false);
  // Consent is to these very doubts: new ones need it again.
  const [accepted, setAccepted] = useState("");
  const doubts = selection?.problems.join() ?? "";
  const start = useAction(
    () =>
      http.POST("/rollouts", {
        body: {
          ...planOf(form),
          name: form.name,
          selection: form.selection,
          accept_doubtful_exclusions: !!doubts && accepted === doubts,
        },
      }),
    { inline: true, onSuccess: onStarted },
  );
  const steps: [string, boolean][] = [
    ["Choose an artifact, or write a document", hasPayload(form)],
    ["Give it a name of its own", !!form.name && !nameFault],
    ["Choose its devices", isComplete(form.selection)],
  ];
  const meant = selection?.exclude?.near_misses.map((miss) => miss.device) ?? [];
  function excludeMeant() {
    const { exclude } = form.selection;
    const names = [...new Set([...(exclude?.names ?? []), ...meant])];
    onChange({ ...form, selection: { ...form.selection, exclude: { ...exclude, names } } });
  }
  const isFilledIn = steps.every(([, done]) => done);
  const isSound = data?.problems.every(
    (problem) => accepted === doubts && selection?.problems.includes(problem),
  );
  return (
    <Card title="Preview">
      <Stack gap="md">
        {selection && <Audience selection={selection} outlook={data} />}
        {data && data.count > 0 && <Course outlook={data} />}
        {!isFilledIn && <Checklist steps={steps} />}
        {(data ?? selection)?.problems.map((message) => (
          <Problem key={message} error={{ message }} />
        ))}
        <Problem error={refusal ?? start.error} />
        {meant.length > 0 && (
          <Button variant="default" size="xs" onClick={excludeMeant}>
            Exclude {counted(meant.length, "such device")} too
          </Button>
        )}
        {doubts && (
          <Checkbox
            label="The exclude list is right as it is"
            checked={accepted === doubts}
            onChange={(event) => setAccepted(event.target.checked ? doubts : "")}
          />
        )}
        {mayAct ? (
          <Stack gap={4}>
            <Button
              disabled={!isFilledIn || !isCurrent || !isSound}
              loading={start.isPending}
              onClick={() => start.mutate()}
            >
              {data
                ? `${form.plan.schedule?.start ? "Schedule for" : "Start on"} ${counted(data.count, "device")}`
                : "Start"}
            </Button>
            <Button
              variant="subtle"
              size="xs"
              disabled={!parseObject(form.document)}
              onClick={() => setSaving(true)}
            >
              Save as a template
            </Button>
          </Stack>
        ) : (
          <Text size="sm" c="dimmed">
            Ask an operator to start it.
          </Text>
        )}
      </Stack>
      {saving && <SaveTemplate form={form} onClose={() => setSaving(false)} />}
    </Card>
  );
}
