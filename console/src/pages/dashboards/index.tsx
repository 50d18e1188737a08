import { lazy } from "react";
import { Route, Switch } from "wouter";
import { DashboardPage } from "./DashboardPage";

const DashboardList = lazy(() => import("./DashboardList"));

export default function Dashboards() {
  return (
    <Switch>
      <Route path="/dashboards/:name">{({ name }) => <DashboardPage key={name} name={name} />}</Route>
      <Route>
        <DashboardList />
      </Route>
    </Switch>
  );
}
