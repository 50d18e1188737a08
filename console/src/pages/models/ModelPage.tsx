import { Badge, Button, Tabs } from "@mantine/core";
import { Trash2 } from "lucide-react";
import { Link } from "wouter";
import { api, hasCode, useAction } from "@/api/client";
import { useMay } from "@/api/session";
import { href, useNameInPath, useParameters } from "@/components/address";
import { PageHeader } from "@/components/layout";
import { TextLink } from "@/components/links";
import { Empty, ErrorState, Loading } from "@/components/states";
import { formatCompact } from "@/format/numbers";
import { Actions } from "./Actions";
import { Activity } from "./Activity";
import { Backtests } from "./backtest/Backtests";
import { useBacktesting } from "./backtest/useBacktesting";
import { Conflict } from "./Conflict";
import { createModel } from "./create";
import { Designer } from "./design/Designer";
import type { Stored } from "./document";
import classes from "./Models.module.css";
import { ModeBadge } from "./modes";
import { named, useEditing, useModelDraft } from "./useEditing";
import { Versions } from "./Versions";

const PARENT = { label: "Models", href: "/models" };

function Workspace({ stored }: { stored: Stored }) {
  const editing = useEditing(stored);
  const backtesting = useBacktesting(editing);
  const [{ tab = "design" }, setParameters] = useParameters();
  const running = stored.mode !== "draft";
  const statistics = api.useQuery("get", "/models/{name}/statistics", named(stored.name), {
    enabled: running,
  });
  const failed = running && statistics.data?.failed;
  return (
    <Tabs
      value={tab}
      onChange={(chosen) => setParameters({ tab: chosen }, { push: true })}
      keepMounted={false}
      className={tab === "design" ? classes.fill : undefined}
    >
      <PageHeader
        title={stored.name}
        parent={PARENT}
        badge={
          <>
            <ModeBadge mode={stored.mode} />
            <Badge color={editing.changed ? "yellow" : "gray"}>
              {editing.changed ? "Unsaved changes" : `Version ${stored.version}`}
            </Badge>
          </>
        }
        description={
          stored.template && (
            <>
              Its blocks follow the template{" "}
              <TextLink to={href.model(stored.template)}>{stored.template}</TextLink>.
            </>
          )
        }
      >
        <Actions editing={editing} backtesting={backtesting} />
      </PageHeader>
      <Tabs.List mt={-10} mb="sm">
        <Tabs.Tab value="design">Design</Tabs.Tab>
        <Tabs.Tab value="backtest">Backtests</Tabs.Tab>
        <Tabs.Tab
          value="activity"
          rightSection={failed ? <Badge color="red">{formatCompact(failed)} failed</Badge> : null}
        >
          Activity
        </Tabs.Tab>
        <Tabs.Tab value="versions">Versions</Tabs.Tab>
      </Tabs.List>
      {editing.overtaken && <Conflict editing={editing} />}
      <Tabs.Panel value="design" flex={1} mih={0}>
        <Designer editing={editing} />
      </Tabs.Panel>
      <Tabs.Panel value="backtest">
        <Backtests editing={editing} backtesting={backtesting} />
      </Tabs.Panel>
      <Tabs.Panel value="activity">
        <Activity stored={stored} statistics={statistics} />
      </Tabs.Panel>
      <Tabs.Panel value="versions">
        <Versions editing={editing} backtesting={backtesting} />
      </Tabs.Panel>
    </Tabs>
  );
}

function Missing({ name }: { name: string }) {
  const [draft, , discard] = useModelDraft(name);
  const may = useMay("operator");
  const restore = useAction(() => createModel(name, { ...draft?.work, note: "Restored" }), {
    onSuccess: discard,
  });
  return (
    <Empty
      icon={Trash2}
      title="There is no such model"
      action={
        draft && may ? (
          <Button loading={restore.isPending} onClick={() => restore.mutate()}>
            Save them as a new draft
          </Button>
        ) : (
          <Button variant="default" component={Link} href="/models">
            See all models
          </Button>
        )
      }
    >
      {draft
        ? "It was deleted, but this browser still has your unsaved changes."
        : "It may have been deleted."}
    </Empty>
  );
}

export default function ModelPage() {
  const name = useNameInPath();
  const { data, error, refetch } = api.useQuery("get", "/models/{name}", named(name));
  const missing = hasCode(error, "not_found");
  if (data && !missing) return <Workspace stored={data} />;
  return (
    <>
      <PageHeader title={name} parent={PARENT} />
      {missing ? <Missing name={name} /> : error ? <ErrorState error={error} retry={refetch} /> : <Loading />}
    </>
  );
}
