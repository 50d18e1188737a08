import { Route, Switch } from "wouter";
import { DashboardList } from "./DashboardList";
import { DashboardPage } from "./DashboardPage";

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
