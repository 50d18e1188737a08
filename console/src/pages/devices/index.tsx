import { Button } from "@mantine/core";
import { Plus, Upload } from "lucide-react";
import { useState } from "react";
import { Link, Route, Switch } from "wouter";
import { useMay } from "@/api/session";
import { PageHeader, PageTabs } from "@/components/layout";
import { Commands } from "./Commands";
import { DeviceDialog } from "./DeviceDialog";
import { DeviceSearch } from "./DeviceSearch";
import { DevicePage } from "./device/DevicePage";
import { Groups } from "./Groups";
import { Import } from "./Import";
import { Lists } from "./Lists";
import { Metrics } from "./Metrics";

const TABS = [
  { label: "Devices", href: "/devices" },
  { label: "Groups", href: "/devices/groups" },
  { label: "Lists", href: "/devices/lists" },
  { label: "Metrics", href: "/devices/metrics" },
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
      <Route path="/devices/import" component={Import} />
      <Route component={Fleet} />
    </Switch>
  );
}
