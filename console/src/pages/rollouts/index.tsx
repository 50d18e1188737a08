import { Button } from "@mantine/core";
import { Plus } from "lucide-react";
import { Link, Route, Switch } from "wouter";
import { useMay } from "@/api/session";
import { PageHeader, PageTabs } from "@/components/layout";
import { onDemand } from "@/components/onDemand";
import { RolloutList } from "./RolloutList";
import { Templates } from "./Templates";
import { WatchedMetrics } from "./WatchedMetrics";

const NewRollout = onDemand("NewRollout", () => import("./form/NewRollout"));
const RolloutPage = onDemand("RolloutPage", () => import("./live/RolloutPage"));

const TABS = [
  { label: "Rollouts", href: "/rollouts" },
  { label: "Templates", href: "/rollouts/templates" },
  { label: "Watched metrics", href: "/rollouts/watched" },
];

export default function Rollouts() {
  const mayAct = useMay("operator");
  return (
    <Switch>
      <Route path="/rollouts/new" component={NewRollout} />
      <Route path="/rollouts/view/:name">{({ name }) => <RolloutPage key={name} name={name} />}</Route>
      <Route>
        <PageHeader title="Rollouts">
          {mayAct && (
            <Button component={Link} href="/rollouts/new" leftSection={<Plus />}>
              New rollout
            </Button>
          )}
        </PageHeader>
        <PageTabs tabs={TABS} />
        <Switch>
          <Route path="/rollouts/templates" component={Templates} />
          <Route path="/rollouts/watched" component={WatchedMetrics} />
          <Route component={RolloutList} />
        </Switch>
      </Route>
    </Switch>
  );
}
