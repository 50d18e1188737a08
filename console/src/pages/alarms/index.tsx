import { Route, Switch } from "wouter";
import { PageHeader, PageTabs } from "@/components/layout";
import { AlarmList } from "./AlarmList";
import { Mutes } from "./Mutes";

const TABS = [
  { label: "Alarms", href: "/alarms" },
  { label: "Mutes", href: "/alarms/mutes" },
];

export default function Alarms() {
  return (
    <>
      <PageHeader title="Alarms" />
      <PageTabs tabs={TABS} />
      <Switch>
        <Route path="/alarms/mutes" component={Mutes} />
        <Route component={AlarmList} />
      </Switch>
    </>
  );
}
