import { Badge, Button, Code, Grid, Group, Pagination, Stack, Text, UnstyledButton } from "@mantine/core";
import { keepPreviousData } from "@tanstack/react-query";
import { useState } from "react";
import { api, http } from "@/api/client";
import { useMay } from "@/api/session";
import { Ago } from "@/components/Ago";
import { DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card } from "@/components/layout";
import { Loaded } from "@/components/states";
import type { Backtesting } from "./backtest/useBacktesting";
import { ChangeList } from "./ChangeList";
import { ChangesSince } from "./Conflict";
import { workOf } from "./document";
import classes from "./Models.module.css";
import { type Editing, named } from "./useEditing";
import { toYaml } from "./yaml";

const PAGE = 20;

interface VersionsProps {
  editing: Editing;
  backtesting: Backtesting;
}

function Version({ editing, backtesting, version }: VersionsProps & { version: number }) {
  const { stored } = editing;
  const { name } = stored;
  const may = useMay("operator");
  const [reverting, setReverting] = useState(false);
  const found = api.useQuery(
    "get",
    "/models/{name}/versions/{version}",
    { params: { path: { name, version } } },
    { refetchInterval: false },
  );
  async function revert() {
    await http.POST("/models/{name}/revert", {
      ...named(name),
      body: { to: version, version: stored.version },
    });
    editing.discard();
  }
  return (
    <Card
      title={`Version ${version}`}
      actions={
        may &&
        version < stored.version && (
          <>
            <Button
              size="xs"
              variant="default"
              onClick={() => backtesting.start({ against: version, version: null })}
            >
              Compare in a backtest
            </Button>
            <Button size="xs" variant="default" onClick={() => setReverting(true)}>
              Revert to this
            </Button>
          </>
        )
      }
    >
      <Loaded query={found}>
        {(old) => (
          <Stack gap="sm">
            {version > 1 && <ChangesSince name={name} version={version - 1} after={workOf(old)} />}
            <Code block tabIndex={0} mah={480}>
              {toYaml({ ...old, document: { ...old.document, layout: {} } })}
            </Code>
            {reverting && (
              <FormDialog
                title={`Revert to version ${version}?`}
                submit={`Save it as version ${stored.version + 1}`}
                done="Model reverted."
                size="lg"
                onSubmit={revert}
                onClose={() => setReverting(false)}
              >
                <ChangeList before={workOf(stored)} after={workOf(old)} />
                <Text size="sm" c="dimmed">
                  {stored.mode !== "draft" && "It takes effect at once. "}
                  {editing.changed && "Your unsaved changes are dropped. "}
                  Version {stored.version} stays in the list.
                </Text>
              </FormDialog>
            )}
          </Stack>
        )}
      </Loaded>
    </Card>
  );
}

export function Versions(props: VersionsProps) {
  const { name, version: newest } = props.editing.stored;
  const [chosen, setChosen] = useState<number>();
  const [page, setPage] = useState(1);
  const shown = chosen ?? newest;
  const versions = api.useQuery(
    "get",
    "/models/{name}/versions",
    { params: { path: { name }, query: { limit: PAGE, offset: (page - 1) * PAGE } } },
    { placeholderData: keepPreviousData },
  );
  return (
    <Grid>
      <Grid.Col span={{ base: 12, md: 6 }}>
        <Card flush>
          <Loaded query={versions}>
            {(rows) => (
              <DataTable
                label="Versions"
                rows={rows}
                rowKey={(row) => row.version}
                columns={[
                  {
                    title: "Version",
                    cell: ({ version }) => (
                      <Group gap={4}>
                        <UnstyledButton
                          className={classes.pick}
                          aria-current={version === shown}
                          onClick={() => setChosen(version)}
                        >
                          Version {version}
                        </UnstyledButton>
                        {version === newest && <Badge color="gray">Current</Badge>}
                      </Group>
                    ),
                  },
                  { title: "Note", cell: (row) => row.note || "–" },
                  { title: "By", wide: true, cell: (row) => row.saved_by },
                  { title: "Saved", cell: (row) => <Ago time={row.saved_at} /> },
                ]}
              />
            )}
          </Loaded>
        </Card>
        <Pagination
          mt="sm"
          size="sm"
          hideWithOnePage
          withControls={false}
          total={Math.ceil(newest / PAGE)}
          value={page}
          onChange={setPage}
        />
      </Grid.Col>
      <Grid.Col span={{ base: 12, md: 6 }}>
        <Version {...props} version={shown} />
      </Grid.Col>
    </Grid>
  );
}
