import { Badge, SegmentedControl, Text } from "@mantine/core";
import { Rocket } from "lucide-react";
import { api } from "@/api/client";
import { Ago } from "@/components/Ago";
import { href, useParameters } from "@/components/address";
import { type Column, DataTable } from "@/components/DataTable";
import { Card } from "@/components/layout";
import { TextLink } from "@/components/links";
import { usePages } from "@/components/Pager";
import { Empty, Loaded } from "@/components/states";
import { RolloutBadge, RolloutBar } from "@/components/status";
import { formatNumber } from "@/format/numbers";
import { failedCount, needsApproval, type Rollout } from "./rollout";

const COLUMNS: Column<Rollout>[] = [
  {
    title: "Rollout",
    cell: (row) => (
      <>
        <TextLink to={href.rollout(row.name)}>{row.name}</TextLink>
        <Text size="xs" c="dimmed" lineClamp={1} maw={380} style={{ overflowWrap: "anywhere" }}>
          {row.reason ?? row.plan.description}
        </Text>
      </>
    ),
  },
  {
    title: "Release",
    wide: true,
    cell: (row) => (row.rolls_back ? "Roll-back" : (row.artifact_label ?? "Document")),
  },
  {
    title: "Status",
    cell: (row) =>
      needsApproval(row) ? <Badge color="yellow">Needs approval</Badge> : <RolloutBadge rollout={row} />,
  },
  {
    title: "Progress",
    width: "26%",
    cell: (row) => (
      <>
        <Text size="xs" mb={4}>
          {formatNumber(row.counts.succeeded)} of {formatNumber(row.total)}
          {failedCount(row) > 0 && `, ${formatNumber(failedCount(row))} failed`}
        </Text>
        <RolloutBar counts={row.counts} total={row.total} />
      </>
    ),
  },
  {
    title: "Wave",
    wide: true,
    cell: (row) => (row.wave ? `${row.wave.index + 1} of ${row.plan.waves.length}` : "–"),
  },
  { title: "Created", wide: true, right: true, cell: (row) => <Ago time={row.created_at} /> },
];

const FILTERS = {
  All: undefined,
  "Under way": ["scheduled", "running", "paused"],
  Completed: ["completed"],
  Canceled: ["canceled"],
} satisfies Record<string, Rollout["status"][] | undefined>;

export function RolloutList() {
  const { cursor, pager, rewind } = usePages();
  const [{ show = "All" }, setParameters] = useParameters();
  const status = FILTERS[show as keyof typeof FILTERS];
  const rollouts = api.useQuery("get", "/rollouts", {
    params: { query: { status, after: cursor, limit: 50 } },
  });
  function filter(chosen: string) {
    setParameters({ show: chosen === "All" ? null : chosen });
    rewind();
  }
  return (
    <Card flush>
      <SegmentedControl
        m="sm"
        mb={4}
        size="xs"
        aria-label="Show"
        data={Object.keys(FILTERS)}
        value={show}
        onChange={filter}
      />
      <Loaded query={rollouts}>
        {({ items, next }) =>
          items.length ? (
            <>
              <DataTable label="Rollouts" rows={items} rowKey={(row) => row.id} columns={COLUMNS} />
              {pager(next)}
            </>
          ) : (
            <Empty icon={Rocket} title={status ? "No such rollouts" : "No rollouts yet"}>
              Start one to send a release to devices in waves. It stops itself if the updated devices get
              sick.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}
