import { Menu } from "@mantine/core";
import { Copy } from "lucide-react";
import { useState } from "react";
import { api, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { actionsColumn, type Column, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { TextLink } from "@/components/links";
import { RowMenu } from "@/components/menus";
import { Empty, Loaded } from "@/components/states";
import { wavesText } from "./plan";
import { at } from "./rollout";

export function Templates() {
  const templates = api.useQuery("get", "/rollout-templates");
  const mayAct = useMay("operator");
  const [doomed, setDoomed] = useState<string | null>(null);
  const columns: Column<Schemas["Template"]>[] = [
    {
      title: "Template",
      cell: ({ name }) => <TextLink to={`/rollouts/new?template=${name}`}>{name}</TextLink>,
    },
    { title: "Description", wide: true, cell: ({ plan }) => plan.description },
    {
      title: "Waves",
      cell: ({ plan }) => wavesText(plan.waves) || (plan.all_at_once ? "All at once" : "The default"),
    },
    { title: "Saved", wide: true, right: true, cell: (row) => <Ago time={row.created_at} /> },
    actionsColumn(
      ({ name }) =>
        mayAct && (
          <RowMenu name={name}>
            <Menu.Item color="red" onClick={() => setDoomed(name)}>
              Delete
            </Menu.Item>
          </RowMenu>
        ),
    ),
  ];
  return (
    <Card flush>
      <Loaded query={templates}>
        {(rows) =>
          rows.length ? (
            <DataTable label="Templates" rows={rows} rowKey={(row) => row.name} columns={columns} />
          ) : (
            <Empty icon={Copy} title="No templates yet">
              Fill in a new rollout and choose “Save as a template” to use its waves, gates and limits again.
            </Empty>
          )
        }
      </Loaded>
      {doomed && (
        <FormDialog
          title={`Delete ${doomed}?`}
          submit="Delete 1 template"
          danger
          onSubmit={() => http.DELETE("/rollout-templates/{name}", at(doomed))}
          onClose={() => setDoomed(null)}
        >
          Rollouts that were made from it stay as they are.
        </FormDialog>
      )}
    </Card>
  );
}
