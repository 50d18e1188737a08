import { Badge, Group } from "@mantine/core";
import { Shapes, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { href } from "@/components/address";
import { actionsColumn, type Column, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { IconButton } from "@/components/IconButton";
import { Card } from "@/components/layout";
import { TextLink } from "@/components/links";
import { Empty, Loaded } from "@/components/states";
import { formatNumber } from "@/format/numbers";
import { counted } from "@/format/words";
import { fieldIs } from "@/selection/fields";
import { EVERY_DEVICE } from "@/selection/selection";

const MOST_TYPES = 10_000;

export function Types() {
  const types = api.useQuery("get", "/device-types");
  const facet = api.useQuery("post", "/selections/facets", {
    params: { query: { field: ["type"], limit: MOST_TYPES } },
    body: EVERY_DEVICE,
  }).data?.[0];
  const counts = new Map(facet?.buckets.map(({ value, count }) => [value, count]));
  const mayEdit = useMay("operator");
  const [doomed, setDoomed] = useState<string | null>(null);
  const columns: Column<Schemas["DeviceType"]>[] = [
    {
      title: "Type",
      cell: ({ name, deprecated_at }) => (
        <Group gap={6}>
          <TextLink to={href.devices(fieldIs("type", name))}>{name}</TextLink>
          {deprecated_at && <Badge color="gray">Deprecated</Badge>}
        </Group>
      ),
    },
    { title: "Description", wide: true, cell: (type) => type.description },
    { title: "First used", wide: true, cell: (type) => <Ago time={type.created_at} /> },
    { title: "Devices", right: true, cell: ({ name }) => facet && formatNumber(counts.get(name) ?? 0) },
    actionsColumn(
      ({ name }) =>
        mayEdit &&
        facet &&
        !counts.has(name) && (
          <IconButton icon={Trash2} label={`Delete ${name}`} onClick={() => setDoomed(name)} />
        ),
    ),
  ];
  return (
    <Card flush title={types.data?.length ? counted(types.data.length, "type") : "Types"}>
      <Loaded query={types}>
        {(rows) =>
          rows.length ? (
            <DataTable label="Types" rows={rows} rowKey={(type) => type.name} columns={columns} />
          ) : (
            <Empty icon={Shapes} title="No types yet">
              Give a device a type, such as pump, and it is listed here. An artifact only goes to the types
              that it fits.
            </Empty>
          )
        }
      </Loaded>
      {doomed && (
        <FormDialog
          title={`Delete ${doomed}?`}
          submit="Delete 1 type"
          danger
          onSubmit={() => http.DELETE("/device-types/{name}", { params: { path: { name: doomed } } })}
          onClose={() => setDoomed(null)}
        >
          No device has this type.
        </FormDialog>
      )}
    </Card>
  );
}
