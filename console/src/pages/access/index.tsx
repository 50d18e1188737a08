import { Lock } from "lucide-react";
import { Route, Switch } from "wouter";
import { useMay, useSession } from "@/api/session";
import { Card, PageHeader, PageTabs } from "@/components/layout";
import { Empty } from "@/components/states";
import { Audit } from "./Audit";
import { Keys } from "./Keys";
import { OwnPassword } from "./OwnPassword";
import { Users } from "./Users";

const TABS = [
  { label: "Users", href: "/access" },
  { label: "Keys", href: "/access/keys" },
  { label: "Audit log", href: "/access/audit" },
];

export default function Access() {
  const session = useSession().data;
  return (
    <>
      <PageHeader title="Access">{session?.is_user && <OwnPassword />}</PageHeader>
      {useMay("admin") ? (
        <>
          <PageTabs tabs={TABS} />
          <Switch>
            <Route path="/access/keys" component={Keys} />
            <Route path="/access/audit" component={Audit} />
            <Route component={Users} />
          </Switch>
        </>
      ) : (
        <Card>
          <Empty icon={Lock} title={`Your role is ${session?.role}`}>
            Users, keys and the audit log are for admins. Ask one if you need more rights.
          </Empty>
        </Card>
      )}
    </>
  );
}
