import { Button, Menu, Stack, Text } from "@mantine/core";
import { Package, Upload } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { API_ROOT, api, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { ArtifactUpload } from "@/components/ArtifactUpload";
import { actionsColumn, type Column, DataTable } from "@/components/DataTable";
import { Card } from "@/components/layout";
import { TextButton } from "@/components/links";
import { RowMenu } from "@/components/menus";
import { Empty, Loaded } from "@/components/states";
import { formatBytes } from "@/format/numbers";
import { DIALOGS } from "./artifactDialogs";
import { SigningKeys } from "./SigningKeys";

type Artifact = Schemas["Artifact"];

export function Artifacts() {
  const artifacts = api.useQuery("get", "/artifacts");
  const mayAct = useMay("operator");
  const [uploading, setUploading] = useState(false);
  const [asked, setAsked] = useState<{ kind: keyof typeof DIALOGS; artifact: Artifact } | null>(null);
  const ask = (kind: keyof typeof DIALOGS, artifact: Artifact) => () => setAsked({ kind, artifact });
  const Dialog = asked && DIALOGS[asked.kind];

  const actions = (row: Artifact) => (
    <RowMenu name={row.filename}>
      <Menu.Item component={Link} href={`/rollouts/new?artifact=${row.sha256}`}>
        Roll out
      </Menu.Item>
      <Menu.Item onClick={ask("baseline", row)}>Record as installed</Menu.Item>
      <Menu.Item component="a" href={`${API_ROOT}/artifacts/${row.sha256}/content`} download={row.filename}>
        Download
      </Menu.Item>
      {!row.used && <Menu.Item onClick={ask("edit", row)}>Edit</Menu.Item>}
      <Menu.Item color="red" onClick={ask("remove", row)}>
        Delete
      </Menu.Item>
    </RowMenu>
  );
  const columns: Column<Artifact>[] = [
    {
      title: "File",
      cell: (row) => <TextButton onClick={ask("details", row)}>{row.filename}</TextButton>,
    },
    { title: "Release", cell: (row) => `${row.part} ${row.version ?? ""}` },
    { title: "Fits", wide: true, cell: (row) => row.device_types.join(", ") || "Any type" },
    {
      title: "SHA-256",
      wide: true,
      cell: (row) => (
        <Text size="xs" ff="monospace" c="dimmed">
          {row.sha256.slice(0, 12)}
        </Text>
      ),
    },
    { title: "Size", right: true, cell: (row) => formatBytes(row.size) },
    { title: "Uploaded", wide: true, right: true, cell: (row) => <Ago time={row.created_at} /> },
    actionsColumn((row) => mayAct && actions(row)),
  ];
  return (
    <Stack gap="sm">
      <Card
        flush
        title="Artifacts"
        actions={
          mayAct && (
            <Button size="xs" leftSection={<Upload />} onClick={() => setUploading(true)}>
              Upload an artifact
            </Button>
          )
        }
      >
        <Loaded query={artifacts}>
          {(rows) =>
            rows.length ? (
              <DataTable label="Artifacts" rows={rows} rowKey={(row) => row.sha256} columns={columns} />
            ) : (
              <Empty icon={Package} title="No artifacts yet">
                Upload firmware, or any other file, for a rollout to install.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      <SigningKeys />
      {uploading && <ArtifactUpload onClose={() => setUploading(false)} />}
      {Dialog && <Dialog artifact={asked.artifact} onClose={() => setAsked(null)} />}
    </Stack>
  );
}
