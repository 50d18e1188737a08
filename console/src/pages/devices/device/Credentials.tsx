import { Button, Code, Group, Modal, Text, Textarea } from "@mantine/core";
import { Download, KeyRound } from "lucide-react";
import { useState } from "react";
import { api, body, http, type Schemas, saveFile, useAction } from "@/api/client";
import { Ago } from "@/components/Ago";
import { actionsColumn, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { Empty, Loaded } from "@/components/states";
import { counted } from "@/format/words";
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
        {bundle.private_key
          ? "Save these files now: the private key is never shown again."
          : "Put these files on the device."}{" "}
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
        <Button ml="auto" onClick={onClose}>
          Done
        </Button>
      </Group>
    </Modal>
  );
}

interface PemDialogProps {
  title: string;
  submit: string;
  label: string;
  description: string;
  optional?: boolean;
  onSubmit: (pem: string) => Promise<unknown>;
  onClose: () => void;
}

function PemDialog({ label, description, optional, onSubmit, ...rest }: PemDialogProps) {
  const [pem, setPem] = useState("");
  const isPrivate = pem.includes("PRIVATE KEY");
  return (
    <FormDialog
      {...rest}
      size="lg"
      disabled={isPrivate || !(optional || pem.trim())}
      onSubmit={() => onSubmit(pem.trim())}
    >
      <Textarea
        label={label}
        description={description}
        rows={6}
        spellCheck={false}
        data-autofocus
        error={isPrivate && "This holds a private key, which must stay on the device."}
        value={pem}
        onChange={(event) => setPem(event.target.value)}
      />
    </FormDialog>
  );
}

export function Credentials({ device }: { device: string }) {
  const path = { device };
  const credentials = api.useQuery("get", "/devices/{device}/credentials", { params: { path } });
  const [issued, setIssued] = useState<Schemas["Bundle"] | null>(null);
  const issue = async (wanted: Schemas["Wanted"]) =>
    setIssued(await body(http.POST("/devices/{device}/credentials", { params: { path }, body: wanted })));
  const token = useAction(() => issue({ kind: "token" }));
  const [dialog, setDialog] = useState<"issue" | "register" | null>(null);
  const [doomed, setDoomed] = useState<{ id?: string; count: number } | null>(null);
  const held = credentials.data;
  const valid = held
    ? held.tokens.length + held.certificates.filter(({ status }) => status !== "revoked").length
    : 0;
  return (
    <Card
      flush
      title="Credentials"
      actions={
        <>
          <Button size="xs" variant="default" loading={token.isPending} onClick={() => token.mutate()}>
            New token
          </Button>
          <Button size="xs" variant="default" onClick={() => setDialog("issue")}>
            New certificate
          </Button>
          <Button size="xs" variant="default" onClick={() => setDialog("register")}>
            Register a certificate
          </Button>
          {valid > 1 && (
            <Button size="xs" variant="default" onClick={() => setDoomed({ count: valid })}>
              Revoke all
            </Button>
          )}
        </>
      }
    >
      <Loaded query={credentials}>
        {({ tokens, certificates }) => {
          const rows = [
            ...tokens.map((each) => ({ ...each, kind: "Token", status: "active" })),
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
                actionsColumn(
                  (row: { id: string; status: string }) =>
                    row.status !== "revoked" && (
                      <Button
                        size="compact-xs"
                        variant="default"
                        onClick={() => setDoomed({ id: row.id, count: 1 })}
                      >
                        Revoke
                      </Button>
                    ),
                ),
              ]}
            />
          ) : (
            <Empty icon={KeyRound} title="It has no credential of its own">
              Give it a token or a certificate, so that it can connect.
            </Empty>
          );
        }}
      </Loaded>
      {issued?.token && <DeviceToken device={device} token={issued.token} onClose={() => setIssued(null)} />}
      {issued?.certificate && <CertificateFiles bundle={issued} onClose={() => setIssued(null)} />}
      {dialog === "issue" && (
        <PemDialog
          title="New certificate"
          submit="Issue"
          label="Signing request"
          description="With one, in PEM, the private key stays on the device. Without one, the server makes a key too."
          optional
          onSubmit={(request) => issue({ kind: "certificate", request: request || null })}
          onClose={() => setDialog(null)}
        />
      )}
      {dialog === "register" && (
        <PemDialog
          title="Register a certificate"
          submit="Register"
          label="Certificate"
          description="One that the device has already, from any issuer, in PEM."
          onSubmit={(pem) => http.POST("/devices/{device}/certificates", { params: { path }, body: { pem } })}
          onClose={() => setDialog(null)}
        />
      )}
      {doomed && (
        <FormDialog
          title={doomed.id ? "Revoke this credential?" : "Revoke all its credentials?"}
          submit={`Revoke ${counted(doomed.count, "credential")}`}
          danger
          onSubmit={() =>
            http.DELETE("/devices/{device}/credentials", { params: { path, query: { id: doomed.id } } })
          }
          onClose={() => setDoomed(null)}
        >
          A connection that uses a revoked credential is closed at once.
        </FormDialog>
      )}
    </Card>
  );
}
