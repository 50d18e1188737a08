import { Route, Switch } from "wouter";
import { ForOperators } from "@/components/ForOperators";
import { onDemand } from "@/components/onDemand";
import { ModelList } from "./ModelList";
import { NewModel } from "./NewModel";

const ModelPage = onDemand("ModelPage", () => import("./ModelPage"));

export default function Models() {
  return (
    <Switch>
      <Route path="/models/edit/:name">{({ name }) => <ModelPage key={name} />}</Route>
      <Route path="/models/new">
        <ForOperators title="New model">
          <NewModel />
        </ForOperators>
      </Route>
      <Route>
        <ModelList />
      </Route>
    </Switch>
  );
}
