import { Route, Switch } from "wouter";
import { PageHeader, PageTabs } from "@/components/layout";
import { Artifacts } from "./Artifacts";
import { Configuration } from "./Configuration";
import { Databases } from "./Databases";
import { MappingPage } from "./MappingPage";
import { Mappings } from "./Mappings";
import { Retention } from "./Retention";
import { RoutePage } from "./RoutePage";
import { Routes } from "./Routes";
import { Server } from "./Server";

const TABS = [
  { label: "Artifacts", href: "/settings" },
  { label: "Mappings", href: "/settings/mappings" },
  { label: "Databases", href: "/settings/databases" },
  { label: "Notifications", href: "/settings/notifications" },
  { label: "Retention", href: "/settings/retention" },
  { label: "Configuration", href: "/settings/configuration" },
  { label: "Server", href: "/settings/server" },
];

export default function Settings() {
  return (
    <Switch>
      <Route path="/settings/mapping/:name?">{({ name }) => <MappingPage key={name} name={name} />}</Route>
      <Route path="/settings/route/:name?">{({ name }) => <RoutePage key={name} name={name} />}</Route>
      <Route>
        <PageHeader title="Settings" />
        <PageTabs tabs={TABS} />
        <Switch>
          <Route path="/settings/mappings" component={Mappings} />
          <Route path="/settings/databases" component={Databases} />
          <Route path="/settings/notifications" component={Routes} />
          <Route path="/settings/retention" component={Retention} />
          <Route path="/settings/configuration" component={Configuration} />
          <Route path="/settings/server" component={Server} />
          <Route component={Artifacts} />
        </Switch>
      </Route>
    </Switch>
  );
}
