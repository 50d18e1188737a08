import { Button } from "@mantine/core";
import { Plus, Upload } from "lucide-react";
import { useState } from "react";
import { Link, Route, Switch } from "wouter";
import { useMay } from "@/api/session";
import { ForOperators } from "@/components/ForOperators";
import { PageHeader, PageTabs } from "@/components/layout";
import { Commands } from "./Commands";
import { DeviceDialog } from "./DeviceDialog";
import { DeviceSearch } from "./DeviceSearch";
import { DevicePage } from "./device/DevicePage";
import { FleetEvents } from "./Events";
import { Groups } from "./Groups";
import { Import } from "./Import";
import { Lists } from "./Lists";
import { Metrics } from "./Metrics";
import { Types } from "./Types";

const TABS = [
  { label: "Devices", href: "/devices" },
  { label: "Groups", href: "/devices/groups" },
  { label: "Lists", href: "/devices/lists" },
  { label: "Types", href: "/devices/types" },
  { label: "Metrics", href: "/devices/metrics" },
  { label: "Events", href: "/devices/events" },
  { label: "Commands", href: "/devices/commands" },
];

function Fleet() {
  const [adding, setAdding] = useState(false);
  return (
    <>
      <PageHeader title="Devices">
        {useMay("operator") && (
          <>
            <Button variant="default" leftSection={<Upload />} component={Link} href="/devices/import">
              Import
            </Button>
            <Button leftSection={<Plus />} onClick={() => setAdding(true)}>
              Add device
            </Button>
          </>
        )}
      </PageHeader>
      <PageTabs tabs={TABS} />

      <Switch>
        <Route path="/devices/groups" component={Groups} />
        <Route path="/devices/lists" component={Lists} />
        <Route path="/devices/types" component={Types} />
        <Route path="/devices/events" component={FleetEvents} />
        <Route path="/devices/metrics" component={Metrics} />
        <Route path="/devices/commands" component={Commands} />
        <Route component={DeviceSearch} />
      </Switch>

      {adding && <DeviceDialog onClose={() => setAdding(false)} />}
    </>
  );
}

export default function Devices() {
  return (
    <Switch>
      <Route path="/devices/view/*">{(parts) => <DevicePage key={parts["*"]} />}</Route>
      <Route path="/devices/import">
        <ForOperators title="Import">
          <Import />
        </ForOperators>
      </Route>
      <Route component={Fleet} />
    </Switch>
  );
}
