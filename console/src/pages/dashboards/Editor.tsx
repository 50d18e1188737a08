import { Alert, Badge, Button, Group, Text } from "@mantine/core";
import { ChartLine, Plus, Settings2, TriangleAlert } from "lucide-react";
import { useState } from "react";
import { hasCode, http, useAction } from "@/api/client";
import { FormDialog } from "@/components/FormDialog";
import { IconButton } from "@/components/IconButton";
import { Card, PageHeader } from "@/components/layout";
import { Empty, Problem } from "@/components/states";
import { sentence } from "@/format/words";
import { Controls, useView } from "./Controls";
import { type Design, type Panel, packed, withPanel } from "./design";
import { EditGrid } from "./EditGrid";
import { NEW_PANEL, PanelDialog } from "./PanelDialog";
import { SettingsDialog } from "./SettingsDialog";

export interface Draft {
  design: Design;
  /** The saved version that the work began from: 0 for a new dashboard. */
  version: number;
  changed?: boolean;
  /** The panel whose form is open. One past the last is a new one. */
  open?: { index: number; panel: Panel };
}

interface EditorProps {
  name: string;
  draft: Draft;
  onChange: (draft: Draft | null) => void;
  reload: () => Promise<unknown>;
}

export default function Editor({ name, draft, onChange, reload }: EditorProps) {
  const { design, open } = draft;
  const view = useView(design);
  const [dialog, setDialog] = useState<"settings" | "discard" | null>(null);
  const change = (part: Partial<Design>) =>
    onChange({ version: draft.version, design: { ...design, ...part }, changed: true });
  const setOpen = (next?: Draft["open"]) => onChange({ ...draft, open: next });
  const add = () => setOpen({ index: design.panels.length, panel: NEW_PANEL });

  const save = useAction(
    async (version: number) => {
      await http.PUT("/dashboards/{name}", { params: { path: { name } }, body: { ...design, version } });
      await reload();
    },
    { done: "Dashboard saved.", inline: true, onSuccess: () => onChange(null) },
  );
  const conflict = hasCode(save.error, "version_conflict") ? save.error : null;

  function keep(index: number, panel: Panel) {
    change({
      panels:
        index < design.panels.length
          ? packed(design.panels.with(index, panel))
          : withPanel(design.panels, panel),
    });
  }
  return (
    <>
      <PageHeader
        title={design.title}
        parent={{ label: "Dashboards", href: "/dashboards" }}
        badge={
          <Badge color={draft.changed ? "yellow" : "gray"}>
            {draft.changed ? "Unsaved changes" : "Editing"}
          </Badge>
        }
      >
        <Button variant="default" leftSection={<Plus />} onClick={add}>
          Add panel
        </Button>
        <IconButton
          icon={Settings2}
          label="Settings"
          variant="default"
          size={36}
          onClick={() => setDialog("settings")}
        />
        <Button variant="default" onClick={() => (draft.changed ? setDialog("discard") : onChange(null))}>
          Cancel
        </Button>
        <Button loading={save.isPending} onClick={() => save.mutate(draft.version)}>
          Save
        </Button>
      </PageHeader>
      {conflict ? (
        <Alert color="yellow" icon={<TriangleAlert />} title="Not saved" mb="sm">
          {sentence(conflict.message)}
          <Group gap="xs" mt="xs">
            <Button size="xs" variant="default" onClick={() => onChange(null)}>
              Drop my changes
            </Button>
            <Button size="xs" color="red" onClick={() => save.mutate(Number(conflict.details.version))}>
              Replace theirs with mine
            </Button>
          </Group>
        </Alert>
      ) : (
        <Problem error={save.error} />
      )}
      <Group gap="xs" my="sm">
        <Text size="sm" c="dimmed" flex={1} visibleFrom="md">
          Drag a panel by its title, and resize it by its corner.
        </Text>
        <Controls design={design} />
      </Group>
      {design.panels.length ? (
        <EditGrid
          panels={packed(design.panels)}
          view={view}
          onChange={(panels) => change({ panels })}
          onEdit={(index, panel) => setOpen({ index, panel })}
        />
      ) : (
        <Card>
          <Empty
            icon={ChartLine}
            title="No panels yet"
            action={
              <Button variant="light" onClick={add}>
                Add the first panel
              </Button>
            }
          >
            A panel is a chart, a value, a table or a ranking.
          </Empty>
        </Card>
      )}
      {open && (
        <PanelDialog
          panel={open.panel}
          isNew={open.index === design.panels.length}
          view={view}
          onChange={(panel) => setOpen({ ...open, panel })}
          onApply={(panel) => keep(open.index, panel)}
          onClose={() => setOpen()}
        />
      )}
      {dialog === "settings" && (
        <SettingsDialog design={design} onApply={change} onClose={() => setDialog(null)} />
      )}
      {dialog === "discard" && (
        <FormDialog
          title="Drop your changes?"
          submit="Drop changes"
          danger
          onSubmit={async () => onChange(null)}
          onClose={() => setDialog(null)}
        >
          The dashboard stays as it was last saved.
        </FormDialog>
      )}
    </>
  );
}
