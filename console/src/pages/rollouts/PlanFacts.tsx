import { Code } from "@mantine/core";
import { api } from "@/api/client";
import { Ago } from "@/components/Ago";
import { DataTable } from "@/components/DataTable";
import { pretty } from "@/components/JsonField";
import { Card, Facts } from "@/components/layout";
import { Loaded } from "@/components/states";
import { formatNumber } from "@/format/numbers";
import { formatDuration, formatTime } from "@/format/time";
import { describeSelection } from "@/selection/selection";
import { artifactName, at, type Rollout } from "./rollout";

export function PlanFacts({ rollout: { plan, selection, created_at, created_by } }: { rollout: Rollout }) {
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
          ["Artifact", artifact.data && artifactName(artifact.data)],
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
              describeSelection(selection) + (plan.continuous ? ", and those that match later" : ""),
          ],
          ["Rate", plan.rate.per_minute && `${formatNumber(plan.rate.per_minute)} a minute`],
          ["At once", plan.max_in_progress],
          ["Time per device", plan.timeout && formatDuration(plan.timeout)],
          ["Retries", plan.retries.map((retry) => `${retry.times} (${retry.on})`).join(", ")],
          ["Cancels at", plan.abort.map((abort) => `${abort.percent}% failures (${abort.on})`).join(", ")],
          ["Starts", plan.schedule.start && formatTime(plan.schedule.start)],
          ["Ends", plan.schedule.end && formatTime(plan.schedule.end)],
          [
            "Windows",
            plan.schedule.windows
              .map((each) => `${each.opens} for ${formatDuration(each.duration)} (${each.timezone})`)
              .join("; "),
          ],
          ["On a halt", plan.gates && (plan.gates.roll_back ? "Rolls back" : "Waits for you")],
          ["Created", formatTime(created_at) + (created_by && ` by ${created_by}`)],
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
            rows={[...rows.entries()]}
            rowKey={([place]) => place}
            columns={[
              { title: "What happened", cell: ([, row]) => row.text },
              { title: "By", wide: true, cell: ([, row]) => row.actor },
              { title: "When", right: true, cell: ([, row]) => <Ago time={row.time} /> },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
