import { Code } from "@mantine/core";
import { api } from "@/api/client";
import { Ago } from "@/components/Ago";
import { DataTable } from "@/components/DataTable";
import { pretty } from "@/components/JsonField";
import { Card, Facts } from "@/components/layout";
import { Loaded } from "@/components/states";
import { formatTime } from "@/format/time";
import { describeSelection } from "@/selection/selection";
import { planFacts } from "../plan";
import { artifactName, at, type Rollout } from "../rollout";

export function PlanFacts({ rollout }: { rollout: Rollout }) {
  const { plan, selection, created_at, created_by, finished_at } = rollout;
  const artifact = api.useQuery(
    "get",
    "/artifacts/{reference}",
    { params: { path: { reference: plan.artifact ?? "" } } },
    { enabled: !!plan.artifact, refetchInterval: false },
  );
  return (
    <Card title="Plan">
      <Facts
        facts={[
          [rollout.rolls_back ? "Takes off" : "Artifact", artifact.data && artifactName(artifact.data)],
          [
            "Document",
            plan.document && (
              <Code key="document" block style={{ whiteSpace: "pre-wrap" }}>
                {pretty(plan.document)}
              </Code>
            ),
          ],
          [
            "Devices",
            selection &&
              describeSelection(selection).replace(
                /list rollout [\w-]+: (include|exclude)/g,
                "those named to $1",
              ) + (plan.continuous ? ", and those that match later" : ""),
          ],
          ...planFacts(plan),
          ["Created", formatTime(created_at) + (created_by && ` by ${created_by}`)],
          ["Ended", finished_at && formatTime(finished_at)],
        ]}
      />
    </Card>
  );
}

export function History({ name }: { name: string }) {
  const history = api.useQuery("get", "/rollouts/{name}/history", at(name));
  return (
    <Card flush title="History">
      <Loaded query={history}>
        {(rows) => (
          <DataTable
            label="History"
            rows={[...rows.entries()].reverse()}
            rowKey={([place]) => place}
            columns={[
              {
                title: "What happened",
                cell: ([, row]) => <span style={{ overflowWrap: "anywhere" }}>{row.text}</span>,
              },
              { title: "By", wide: true, cell: ([, row]) => row.actor },
              { title: "When", right: true, cell: ([, row]) => <Ago time={row.time} /> },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
