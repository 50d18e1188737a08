import { Box } from "@mantine/core";
import { api } from "@/api/client";
import { MetricChart } from "@/charts/MetricChart";
import { describeRange } from "@/charts/range";
import { href } from "@/components/address";
import { Card } from "@/components/layout";
import { OperatorLink, TextLink } from "@/components/links";
import { Empty, Loaded, Loading } from "@/components/states";
import { LOCAL_ZONE } from "@/format/time";
import { ChartPanel } from "@/pages/dashboards/ChartPanel";
import { EVERY_DEVICE } from "@/selection/selection";

const HEIGHT = 300;
const LAST_HOUR = { from: "now-1h", tz: LOCAL_ZONE };

function FirstMetrics() {
  const metrics = api.useQuery("get", "/metrics", { params: { query: { limit: 2 } } });
  return (
    <Card
      title="All devices, per minute"
      actions={
        <Box fz="sm">
          <OperatorLink to="/dashboards">Make a dashboard</OperatorLink>
        </Box>
      }
    >
      <Loaded query={metrics}>
        {({ metrics }) =>
          metrics.length ? (
            <MetricChart
              label="All devices, per minute"
              traces={metrics.map(({ name }) => ({ metric: name }))}
              selection={EVERY_DEVICE}
              range={LAST_HOUR}
              every="1m"
              height={HEIGHT}
            />
          ) : (
            <Empty title="No readings yet">
              <OperatorLink to="/?connect=1">Connect a device</OperatorLink> to see its readings here.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

/** The first chart of the first dashboard or, until there is one, the first two metrics. */
export function FeaturedChart() {
  const list = api.useQuery("get", "/dashboards", {}, { refetchInterval: 30_000 });
  const name = list.data?.find((dashboard) => dashboard.panel_count)?.name;
  const dashboard = api.useQuery(
    "get",
    "/dashboards/{name}",
    { params: { path: { name: name ?? "" } } },
    { enabled: !!name, refetchInterval: 30_000 },
  );
  if (list.isLoading || dashboard.isLoading)
    return (
      <Card>
        <Loading height={HEIGHT + 28} />
      </Card>
    );
  const design = dashboard.data?.design;
  const panel = design?.panels.find((each) => each.kind === "chart");
  if (!name || !design || !panel) return <FirstMetrics />;
  const range = { from: design.range, tz: design.timezone ?? LOCAL_ZONE };
  return (
    <Card
      title={panel.title}
      actions={
        <Box fz="sm" c="dimmed">
          {describeRange(range)} · <TextLink to={href.dashboard(name)}>Open {design.title}</TextLink>
        </Box>
      }
    >
      <Box h={HEIGHT}>
        <ChartPanel panel={panel} view={{ query: design.query, range }} />
      </Box>
    </Card>
  );
}
