import { lazy } from "react";
import { Route, Switch } from "wouter";
import { RolloutList } from "./RolloutList";

const NewRollout = lazy(() => import("./NewRollout"));
const RolloutPage = lazy(() => import("./RolloutPage"));

export default function Rollouts() {
  return (
    <Switch>
      <Route path="/rollouts/new" component={NewRollout} />
      <Route path="/rollouts/view/:name">{({ name }) => <RolloutPage key={name} name={name} />}</Route>
      <Route component={RolloutList} />
    </Switch>
  );
}
