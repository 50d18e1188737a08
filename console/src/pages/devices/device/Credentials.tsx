import { Button, Code, Group, Modal, Text, Textarea } from "@mantine/core";
import { Download, KeyRound } from "lucide-react";
import { useState } from "react";
import { api, body, http, type Schemas, saveFile, useAction } from "@/api/client";
import { Ago } from "@/components/Ago";
import { actionsColumn, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { Empty, Loaded } from "@/components/states";
import { DeviceToken } from "../DeviceDialog";

function CertificateFiles({ bundle, onClose }: { bundle: Schemas["Bundle"]; onClose: () => void }) {
  const files = {
    "certificate.pem": bundle.certificate,
    "private-key.pem": bundle.private_key,
    "authority.pem": bundle.authority,
  };
  return (
    <Modal
      opened
      onClose={onClose}
      title={`The certificate of ${bundle.device}`}
      size="lg"
      closeOnClickOutside={false}
    >
      <Text size="sm">
        Save these files now: the private key is never shown again.{" "}
        {bundle.mqtts_port && `The device connects to ${bundle.host}:${bundle.mqtts_port}.`}
      </Text>
      <Group gap="xs" mt="md">
        {Object.entries(files).map(
          ([name, pem]) =>
            pem && (
              <Button
                key={name}
                variant="default"
                leftSection={<Download />}
                onClick={() => saveFile(name, new Blob([pem]))}
              >
                {name}
              </Button>
            ),
        )}
      </Group>
    </Modal>
  );
}

export function Credentials({ device }: { device: string }) {
  const path = { device };
  const credentials = api.useQuery("get", "/devices/{device}/credentials", { params: { path } });
  const issue = useAction((kind: "token" | "certificate") =>
    body(http.POST("/devices/{device}/credentials", { params: { path }, body: { kind } })),
  );
  const [pem, setPem] = useState<string | null>(null);
  const [doomed, setDoomed] = useState<string | null>(null);
  return (
    <Card
      flush
      title="Credentials"
      actions={
        <>
          <Button size="xs" variant="default" onClick={() => issue.mutate("token")}>
            New token
          </Button>
          <Button size="xs" variant="default" onClick={() => issue.mutate("certificate")}>
            New certificate
          </Button>
          <Button size="xs" variant="default" onClick={() => setPem("")}>
            Register a certificate
          </Button>
        </>
      }
    >
      <Loaded query={credentials}>
        {({ tokens, certificates }) => {
          const rows = [
            ...tokens.map((each) => ({ ...each, kind: "Token" })),
            ...certificates.map((each) => ({ ...each, kind: `Certificate, ${each.status}` })),
          ];
          return rows.length ? (
            <DataTable
              label="Credentials"
              rows={rows}
              rowKey={(row) => row.id}
              columns={[
                { title: "Kind", cell: (row) => row.kind },
                { title: "ID", cell: (row) => <Code style={{ overflowWrap: "anywhere" }}>{row.id}</Code> },
                { title: "Created", wide: true, cell: (row) => <Ago time={row.created_at} /> },
                {
                  title: "Expires",
                  wide: true,
                  cell: (row) => (row.expires_at ? <Ago time={row.expires_at} /> : "Never"),
                },
                actionsColumn((row: { id: string }) => (
                  <Button size="compact-xs" variant="default" onClick={() => setDoomed(row.id)}>
                    Revoke
                  </Button>
                )),
              ]}
            />
          ) : (
            <Empty icon={KeyRound} title="It has no credential of its own">
              Give it a token or a certificate, so that it can connect.
            </Empty>
          );
        }}
      </Loaded>
      {issue.data?.token && <DeviceToken device={device} token={issue.data.token} onClose={issue.reset} />}
      {issue.data?.certificate && <CertificateFiles bundle={issue.data} onClose={issue.reset} />}
      {pem !== null && (
        <FormDialog
          title="Register a certificate"
          submit="Register"
          size="lg"
          onSubmit={() => http.POST("/devices/{device}/certificates", { params: { path }, body: { pem } })}
          onClose={() => setPem(null)}
        >
          <Textarea
            label="Certificate"
            description="One that the device has already, from any issuer, in PEM."
            rows={8}
            data-autofocus
            value={pem}
            onChange={(event) => setPem(event.target.value)}
          />
        </FormDialog>
      )}
      {doomed && (
        <FormDialog
          title="Revoke this credential?"
          submit="Revoke 1 credential"
          danger
          onSubmit={() =>
            http.DELETE("/devices/{device}/credentials", { params: { path, query: { id: doomed } } })
          }
          onClose={() => setDoomed(null)}
        >
          If {device} uses it, it is disconnected at once.
        </FormDialog>
      )}
    </Card>
  );
}
