import { Button, Menu, TextInput } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { Copy, CopyPlus, Download, History, Power, Trash2, Undo2 } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { http, queries, saveFile, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { FormDialog } from "@/components/FormDialog";
import { MoreActions } from "@/components/menus";
import { counted } from "@/format/words";
import type { Backtesting } from "./backtest/useBacktesting";
import { ChangeList } from "./ChangeList";
import { createModel } from "./create";
import { workOf } from "./document";
import { SaveDialog, useFollowers } from "./SaveDialog";
import { type Editing, named } from "./useEditing";
import { toYaml } from "./yaml";

function CopyDialog({ editing, onClose }: { editing: Editing; onClose: () => void }) {
  const [name, setName] = useState(`${editing.stored.name}-copy`);
  const note = `Copy of ${editing.stored.name}`;
  return (
    <FormDialog
      title="Save a copy"
      submit="Create draft"
      onSubmit={() => createModel(name, { ...editing.work, note })}
      onClose={onClose}
    >
      <TextInput
        label="Name"
        required
        data-autofocus
        value={name}
        onChange={(event) => setName(event.target.value)}
      />
    </FormDialog>
  );
}

export function Actions({ editing, backtesting }: { editing: Editing; backtesting: Backtesting }) {
  const { stored, work, changed } = editing;
  const may = useMay("operator");
  const [dialog, setDialog] = useState<"save" | "mode" | "copy" | "discard" | "delete" | null>(null);
  const close = () => setDialog(null);
  const idle = stored.mode === "draft";
  const unread = editing.typed !== undefined;
  const blocked = unread || editing.overtaken;
  const followers = useFollowers(stored.name);
  const saving = useAction(() => editing.save(), { done: "Draft saved." });
  const save = () => (idle && followers?.length === 0 ? saving.mutate() : setDialog("save"));
  useHotkeys([["mod+S", () => may && changed && !blocked && save()]], []);

  async function remove() {
    await http.DELETE("/models/{name}", named(stored.name));
    editing.discard();
    navigate("/models");
    queries.removeQueries({ queryKey: ["get", "/models/{name}"] });
  }

  return (
    <>
      {may && (
        <>
          <Button
            variant="default"
            leftSection={<History />}
            disabled={unread}
            loading={backtesting.starting}
            onClick={() => backtesting.start({ version: null })}
          >
            Backtest
          </Button>
          <Button
            variant={idle && !changed ? "filled" : "default"}
            leftSection={<Power />}
            disabled={blocked}
            onClick={() => setDialog("mode")}
          >
            {idle ? "Activate" : "Mode"}
          </Button>
          <Button disabled={!changed || blocked} loading={saving.isPending} onClick={save}>
            Save
          </Button>
        </>
      )}
      <MoreActions>
        <Menu.Item
          leftSection={<Download />}
          onClick={() => saveFile(`${stored.name}.yaml`, new Blob([editing.typed ?? toYaml(work)]))}
        >
          Download YAML
        </Menu.Item>
        {may && (
          <>
            <Menu.Item leftSection={<Copy />} disabled={unread} onClick={() => setDialog("copy")}>
              Save a copy
            </Menu.Item>
            <Menu.Item
              leftSection={<CopyPlus />}
              component={Link}
              href={`/models/new?${new URLSearchParams({ start: "template", template: stored.template ?? stored.name })}`}
            >
              {stored.template ? "Use its template again" : "Use as a template"}
            </Menu.Item>
            <Menu.Divider />
            <Menu.Item leftSection={<Undo2 />} disabled={!changed} onClick={() => setDialog("discard")}>
              Drop unsaved changes
            </Menu.Item>
            <Menu.Item leftSection={<Trash2 />} color="red" onClick={() => setDialog("delete")}>
              Delete model
            </Menu.Item>
          </>
        )}
      </MoreActions>
      {(dialog === "save" || dialog === "mode") && (
        <SaveDialog editing={editing} withMode={dialog === "mode"} onClose={close} />
      )}
      {dialog === "copy" && <CopyDialog editing={editing} onClose={close} />}
      {dialog === "discard" && (
        <FormDialog
          title="Drop your changes?"
          submit="Drop changes"
          size="lg"
          danger
          onSubmit={async () => editing.discard()}
          onClose={close}
        >
          <ChangeList before={workOf(stored)} after={work} />
        </FormDialog>
      )}
      {dialog === "delete" && (
        <FormDialog
          title={`Delete ${stored.name}?`}
          submit={`Delete ${counted(stored.version, "version")}`}
          done="Model deleted."
          danger
          onSubmit={remove}
          onClose={close}
        >
          {!idle && "It stops running. "}The readings and alarms that it wrote stay. This cannot be undone.
        </FormDialog>
      )}
    </>
  );
}
