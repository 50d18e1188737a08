import { MultiSelect, Select, TextInput } from "@mantine/core";
import { useState } from "react";
import { PRESETS } from "@/charts/range";
import { FormDialog } from "@/components/FormDialog";
import { zoneNames } from "@/format/time";
import { allOf } from "@/selection/fields";
import { QueryInput } from "@/selection/QueryInput";
import type { Design } from "./design";
import { choices, useFieldChoices } from "./fields";

export function SettingsDialog({
  design,
  onApply,
  onClose,
}: {
  design: Design;
  onApply: (design: Design) => void;
  onClose: () => void;
}) {
  const [edited, setEdited] = useState({ ...design, query: design.query === "*" ? "" : design.query });
  const change = (part: Partial<Design>) => setEdited({ ...edited, ...part });
  const fields = useFieldChoices(edited.variables);
  return (
    <FormDialog
      title="Dashboard settings"
      submit="Apply"
      disabled={!edited.title.trim()}
      onSubmit={async () => onApply({ ...edited, query: allOf(edited.query) })}
      onClose={onClose}
    >
      <TextInput
        label="Title"
        value={edited.title}
        onChange={(event) => change({ title: event.target.value })}
      />
      <QueryInput
        label="Devices"
        placeholder="All devices"
        value={edited.query}
        onChange={(query) => change({ query })}
      />
      <MultiSelect
        label="Variables"
        description="Viewers can narrow the dashboard by these."
        searchable
        maxValues={6}
        data={fields}
        value={edited.variables}
        onChange={(variables) => change({ variables })}
      />
      <Select
        label="Opens with"
        data={choices({ [edited.range]: edited.range, ...PRESETS })}
        value={edited.range}
        onChange={(range) => range && change({ range })}
      />
      <Select
        label="Time zone"
        placeholder="The viewer's own"
        searchable
        clearable
        limit={40}
        data={zoneNames(edited.timezone)}
        value={edited.timezone}
        onChange={(timezone) => change({ timezone })}
      />
    </FormDialog>
  );
}
