import { Badge, Button, Group, Pagination, SegmentedControl, Stack, Text, TextInput } from "@mantine/core";
import { keepPreviousData } from "@tanstack/react-query";
import { FileUp, Plus, Search, Workflow } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { href, useParameters } from "@/components/address";
import { type Column, DataTable } from "@/components/DataTable";
import { Card, PageHeader } from "@/components/layout";
import { TextLink } from "@/components/links";
import { Empty, Loaded } from "@/components/states";
import { formatCompact } from "@/format/numbers";
import { ImportDialog } from "./ImportDialog";
import { MODES, ModeBadge } from "./modes";

type Summary = Schemas["ModelSummary"];
const PAGE = 1000;

const count = (title: string, field: "instances" | "evaluations" | "outputs"): Column<Summary> => ({
  title,
  right: true,
  wide: field !== "instances",
  cell: ({ statistics }) => (statistics ? formatCompact(statistics[field]) : "–"),
});

function Health({ model: { name, statistics } }: { model: Summary }) {
  if (!statistics?.error && !statistics?.failed) return null;
  return (
    <Badge
      color="red"
      component={Link}
      href={href.model(name, { tab: "activity" })}
      style={{ cursor: "pointer" }}
    >
      {statistics.error ? "Stopped" : `${formatCompact(statistics.failed)} failed`}
    </Badge>
  );
}

const COLUMNS: Column<Summary>[] = [
  {
    title: "Model",
    cell: (model) => (
      <>
        <TextLink to={href.model(model.name)}>{model.name}</TextLink>
        <Text size="xs" c="dimmed" lineClamp={1} style={{ overflowWrap: "anywhere" }}>
          {model.template ? `Follows ${model.template}` : model.description}
        </Text>
      </>
    ),
  },
  {
    title: "Mode",
    cell: (model) => (
      <Group gap={4}>
        <ModeBadge mode={model.mode} />
        <Health model={model} />
      </Group>
    ),
  },
  count("Devices", "instances"),
  count("Evaluations", "evaluations"),
  count("Outputs", "outputs"),
  { title: "Version", right: true, wide: true, cell: (model) => model.version },
  { title: "Saved", wide: true, width: 110, cell: (model) => <Ago time={model.saved_at} /> },
];

function Table({ models }: { models: Summary[] }) {
  const [{ search = "", mode = "all" }, setParameters] = useParameters();
  const shown = models.filter(
    (model) =>
      ["all", model.mode].includes(mode) &&
      `${model.name} ${model.description}`.toLowerCase().includes(search.toLowerCase()),
  );
  return (
    <Stack gap="sm">
      <Group gap="xs">
        <TextInput
          aria-label="Find a model"
          placeholder="Find a model"
          leftSection={<Search />}
          w={{ base: "100%", xs: 320 }}
          value={search}
          onChange={(event) => setParameters({ search: event.target.value })}
        />
        <SegmentedControl
          aria-label="Mode"
          value={mode}
          onChange={(chosen) => setParameters({ mode: chosen })}
          data={[
            { value: "all", label: "All" },
            ...Object.entries(MODES).map(([value, { label }]) => ({ value, label })),
          ]}
        />
      </Group>
      <Card flush>
        {shown.length ? (
          <DataTable label="Models" rows={shown} rowKey={(model) => model.name} columns={COLUMNS} />
        ) : (
          <Empty icon={Search} title="No model matches">
            Try other words, or another mode.
          </Empty>
        )}
      </Card>
    </Stack>
  );
}

export function ModelList() {
  const may = useMay("operator");
  const [importing, setImporting] = useState(false);
  const [page, setPage] = useState(1);
  const models = api.useQuery(
    "get",
    "/models",
    { params: { query: { limit: PAGE, offset: (page - 1) * PAGE } } },
    { placeholderData: keepPreviousData },
  );
  return (
    <>
      <PageHeader title="Models">
        {may && (
          <>
            <Button variant="default" leftSection={<FileUp />} onClick={() => setImporting(true)}>
              Import
            </Button>
            <Button component={Link} href="/models/new" leftSection={<Plus />}>
              New model
            </Button>
          </>
        )}
      </PageHeader>
      <Loaded query={models}>
        {({ items, total }) =>
          total ? (
            <>
              <Table models={items} />
              <Pagination
                mt="sm"
                hideWithOnePage
                withControls={false}
                total={Math.ceil(total / PAGE)}
                value={page}
                onChange={setPage}
              />
            </>
          ) : (
            <Card>
              <Empty
                icon={Workflow}
                title="No models yet"
                action={
                  may && (
                    <Button component={Link} href="/models/new" variant="light">
                      Draw the first model
                    </Button>
                  )
                }
              >
                A model watches each device’s readings, and raises alarms, derives metrics or sends commands.
                Draw one, or import one from Cumulocity’s Analytics Builder.
              </Empty>
            </Card>
          )
        }
      </Loaded>
      {importing && <ImportDialog onClose={() => setImporting(false)} />}
    </>
  );
}
