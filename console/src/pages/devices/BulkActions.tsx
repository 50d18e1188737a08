import { Button, Menu } from "@mantine/core";
import { ChevronDown } from "lucide-react";
import { useState } from "react";
import { body, http, saveFile, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { counted } from "@/format/words";
import { BULK_DIALOGS, type Target } from "./bulkDialogs";

export function BulkActions({ target, onDone }: { target: Target; onDone: () => void }) {
  const [asked, setAsked] = useState<{ label: keyof typeof BULK_DIALOGS; target: Target } | null>(null);
  const download = useAction(async (format: "csv" | "jsonl") =>
    saveFile(
      `devices.${format}`,
      await body(
        http.POST("/exports/devices", {
          params: { query: { format } },
          body: target.selection,
          parseAs: "blob",
        }),
      ),
    ),
  );
  const labels = useMay("operator") ? (Object.keys(BULK_DIALOGS) as (keyof typeof BULK_DIALOGS)[]) : [];
  const Dialog = asked && BULK_DIALOGS[asked.label];
  return (
    <>
      <Menu>
        <Menu.Target>
          <Button size="xs" variant="default" rightSection={<ChevronDown />} loading={download.isPending}>
            Act on {counted(target.count, "device")}
          </Button>
        </Menu.Target>
        <Menu.Dropdown>
          <Menu.Item onClick={() => download.mutate("csv")}>Export as CSV</Menu.Item>
          <Menu.Item onClick={() => download.mutate("jsonl")}>
            Export as JSON lines, with classic shadows
          </Menu.Item>
          {labels.map((label) => (
            <Menu.Item
              key={label}
              color={label === "Delete" ? "red" : undefined}
              onClick={() => setAsked({ label, target })}
            >
              {label}
            </Menu.Item>
          ))}
        </Menu.Dropdown>
      </Menu>
      {Dialog && <Dialog target={asked.target} onDone={onDone} onClose={() => setAsked(null)} />}
    </>
  );
}
