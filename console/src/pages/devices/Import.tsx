import {
  Alert,
  Box,
  Button,
  SegmentedControl,
  Select,
  SimpleGrid,
  Stack,
  Text,
  TextInput,
  type TextInputProps,
} from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useLocation } from "wouter";
import { type ApiError, body, http, multipart, useAction } from "@/api/client";
import { DataTable } from "@/components/DataTable";
import { EncodingSelect, needs } from "@/components/EncodingSelect";
import { FileDrop } from "@/components/FileDrop";
import { Card, PageHeader } from "@/components/layout";
import { ReadingTable } from "@/components/ReadingTable";
import { Loading, Problem } from "@/components/states";
import { formatNumber } from "@/format/numbers";
import { formatTime, zoneNames } from "@/format/time";
import { asText, counted } from "@/format/words";
import { SeedDialog } from "./SeedDialog";

type Fields = Record<string, File | string | null>;

const HELP = {
  Devices:
    "A CSV, Excel or JSON lines file with a column of names. A column named type gives the type, and others become attributes.",
  Readings:
    "A CSV, Excel, JSON lines or Parquet file with a column of times, and either a column for each metric or the columns metric and value.",
};
const DATE_ORDERS = [
  { value: "dmy", label: "Day first" },
  { value: "mdy", label: "Month first" },
];

async function importDevices(fields: Fields) {
  const { created, existing, sample } = await body(http.POST("/imports/devices", multipart(fields)));
  return {
    amount: counted(created + existing, "device"),
    summary: `${formatNumber(created)} new, and ${formatNumber(existing)} that exist and will be updated.`,
    notes: [] as string[],
    sample: (
      <DataTable
        label="First rows"
        rows={sample}
        rowKey={(row) => row.name}
        columns={[
          { title: "Name", cell: (row) => row.name },
          { title: "Type", cell: (row) => row.type },
          { title: "Attributes", cell: (row) => asText(row.attributes) },
        ]}
      />
    ),
  };
}

async function importReadings(fields: Fields) {
  const found = await body(http.POST("/imports/readings", multipart(fields)));
  return {
    amount: counted(found.readings, "reading"),
    summary: `${counted(found.metric_count, "metric")} of ${counted(found.device_count, "device")}, from ${formatTime(found.first)} to ${formatTime(found.last)}.`,
    notes: found.notes,
    sample: <ReadingTable readings={found.sample} />,
  };
}

export function Import() {
  const [kind, setKind] = useState<keyof typeof HELP>("Devices");
  const [upload, setUpload] = useState<{ file: File; id: number } | null>(null);
  const [options, setOptions] = useState<Record<string, string | null>>({});
  const [seeding, setSeeding] = useState(false);
  const [, navigate] = useLocation();
  const send = (more: Fields) =>
    kind === "Devices"
      ? importDevices({ file: upload?.file ?? null, encoding: options.encoding ?? null, ...more })
      : importReadings({ file: upload?.file ?? null, ...options, ...more });
  const preview = useQuery({
    queryKey: ["import", kind, upload?.id, options],
    queryFn: () => send({ preview: "true" }),
    enabled: !!upload,
    refetchInterval: false,
    staleTime: "static",
    gcTime: 0,
    structuralSharing: false,
  });
  const store = useAction(() => send({}), {
    done: ({ amount }) => `Imported ${amount}.`,
    inline: true,
    onSuccess: () => navigate("/devices"),
  });
  const doubtful =
    needs(preview.error, "device_column") &&
    ((preview.error as ApiError).details.column as string | undefined);
  const fault = (option: string) => needs(preview.error, option) && "This file needs it.";
  // Each change sends the whole file again, so text counts only once it is finished, and only if it differs.
  const typed = (option: string): TextInputProps => ({
    defaultValue: options[option] ?? "",
    onKeyDown: ({ key, currentTarget }) => key === "Enter" && currentTarget.blur(),
    onBlur: ({ target }) => {
      const text = target.value.trim();
      if (text !== (options[option] ?? "")) setOptions({ ...options, [option]: text || null });
    },
  });
  return (
    <Stack gap="sm" maw={900}>
      <Box mb={-12}>
        <PageHeader title="Import" parent={{ label: "Devices", href: "/devices" }}>
          <Button variant="default" onClick={() => setSeeding(true)}>
            Make demo devices
          </Button>
        </PageHeader>
      </Box>
      {seeding && <SeedDialog onClose={() => setSeeding(false)} />}
      <Card>
        <Stack gap="sm">
          <SegmentedControl
            aria-label="What to import"
            w="fit-content"
            data={Object.keys(HELP)}
            value={kind}
            onChange={(chosen) => setKind(chosen as typeof kind)}
          />
          <FileDrop
            label="File"
            help={HELP[kind]}
            file={upload?.file}
            onChange={(file) => {
              setUpload({ file, id: Date.now() });
              setOptions({ ...options, encoding: null, device_column: null });
            }}
          />
          {kind === "Readings" && (
            <SimpleGrid cols={{ base: 1, xs: 3 }} spacing="xs">
              <TextInput
                label="Device"
                placeholder="As in the file"
                error={fault("device") || !!doubtful}
                {...typed("device")}
              />
              <Select
                label="Time zone"
                placeholder="As in the file"
                error={fault("timezone")}
                searchable
                clearable
                limit={40}
                data={zoneNames()}
                value={options.timezone ?? null}
                onChange={(timezone) => setOptions({ ...options, timezone })}
              />
              <Select
                label="Dates"
                placeholder="As in the file"
                error={fault("dates")}
                clearable
                data={DATE_ORDERS}
                value={options.dates ?? null}
                onChange={(dates) => setOptions({ ...options, dates })}
              />
            </SimpleGrid>
          )}
          <Problem error={preview.error ?? store.error} />
          {(options.encoding || fault("encoding")) && (
            <EncodingSelect
              maw={320}
              value={options.encoding ?? null}
              onChange={(encoding) => setOptions({ ...options, encoding })}
            />
          )}
          {kind === "Readings" && (options.device_column || fault("device_column")) && (
            <TextInput
              key={options.device_column}
              maw={320}
              label="Device column"
              placeholder="The heading of the column that names devices"
              {...typed("device_column")}
            />
          )}
          {doubtful && (
            <Button
              variant="default"
              w="fit-content"
              onClick={() => setOptions({ ...options, device_column: doubtful })}
            >
              The column {doubtful} names the devices
            </Button>
          )}
        </Stack>
      </Card>
      {preview.isLoading && <Loading />}
      {preview.data && (
        <Card
          flush
          title="Preview"
          actions={
            <Button size="xs" loading={store.isPending} onClick={() => store.mutate()}>
              Import {preview.data.amount}
            </Button>
          }
        >
          <Stack gap="xs" px="md" pb="xs">
            <Text size="sm">{preview.data.summary} Nothing is stored yet.</Text>
            {preview.data.notes.map((note) => (
              <Alert key={note} color="yellow" p="xs">
                {note}
              </Alert>
            ))}
          </Stack>
          {preview.data.sample}
        </Card>
      )}
    </Stack>
  );
}
