import { Button, Group, Stack, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, http, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { type Column, DataTable } from "@/components/DataTable";
import { FormDialog } from "@/components/FormDialog";
import { Card, Facts } from "@/components/layout";
import { Loaded } from "@/components/states";
import { formatBytes, formatNumber } from "@/format/numbers";
import { counted } from "@/format/words";
import { Overtaken, useEdit } from "./edit";

type Kept = Schemas["Retention-Output"];
type Tier = keyof Kept;

const DAY_SECONDS = 86_400;
const NAMES: Record<Tier, string> = {
  raw: "Raw readings",
  minute: "Minute summaries",
  hour: "Hour summaries",
  day: "Day summaries",
};
const TIERS = Object.keys(NAMES) as Tier[];

const byTier = <Value,>(make: (tier: Tier) => Value) =>
  Object.fromEntries(TIERS.map((tier) => [tier, make(tier)])) as Record<Tier, Value>;

function faultIn(days: Record<Tier, string>, tier: Tier) {
  const finer = TIERS[TIERS.indexOf(tier) - 1];
  if (!days[tier]) return null;
  // "1,000" and "1.000" are a thousand to some people and one to others.
  if (!/^[1-9]\d*(\.\d\d?)?$/.test(days[tier])) return "Give a number of days, such as 90.";
  return finer && Number(days[finer] || Infinity) > Number(days[tier])
    ? `Keep these at least as long as ${NAMES[finer].toLowerCase()}.`
    : null;
}

function Confirm({
  wanted,
  save,
  onClose,
}: {
  wanted: Kept;
  save: () => Promise<unknown>;
  onClose: () => void;
}) {
  const doomed = api.useQuery("post", "/retention/preview", { body: wanted }, { gcTime: 0 });
  const rows = doomed.data?.reduce((sum, tier) => sum + tier.rows, 0);
  const fate = (tier: Tier) =>
    wanted[tier] ? `Kept for ${counted(wanted[tier] / DAY_SECONDS, "day")}` : "Kept for ever";
  return (
    <FormDialog
      title="Change the retention?"
      submit={rows ? `Delete up to ${counted(rows, "row")}` : "Save"}
      done="Retention saved."
      danger={!!rows}
      disabled={rows === undefined}
      onSubmit={save}
      onClose={onClose}
    >
      <Loaded query={doomed}>
        {(tiers) => (
          <Facts
            facts={TIERS.map((tier) => {
              const lost = tiers.find((each) => each.tier === tier)?.rows;
              return [NAMES[tier], fate(tier) + (lost ? `; up to ${counted(lost, "row")} deleted now` : "")];
            })}
          />
        )}
      </Loaded>
      {TIERS.some((tier) => wanted[tier]) && (
        <Text size="sm">What is older is deleted for good, now and from now on.</Text>
      )}
    </FormDialog>
  );
}

function Editor({ stored }: { stored: Kept }) {
  const usage = api.useQuery("get", "/history/usage").data;
  const isAdmin = useMay("admin");
  const [confirming, setConfirming] = useState(false);
  const shown = byTier((tier) =>
    stored[tier] ? String(Number((stored[tier] / DAY_SECONDS).toFixed(2))) : "",
  );
  const edit = useEdit("retention", shown, JSON.stringify(stored));
  const days = edit.form;
  const wanted = byTier((tier) =>
    days[tier] === shown[tier] ? stored[tier] : Number(days[tier]) * DAY_SECONDS || null,
  );
  async function save() {
    await http.PUT("/retention", { params: { query: { was: edit.version } }, body: wanted });
    edit.discard();
  }
  const held = (tier: Tier, show: (held: Schemas["TierUsage"]) => string) =>
    usage?.tiers.filter((each) => each.tier === tier).map(show);
  const columns: Column<Tier>[] = [
    { title: "Data", cell: (tier) => NAMES[tier] },
    {
      title: "Rows on disk",
      wide: true,
      right: true,
      cell: (tier) => held(tier, ({ rows }) => formatNumber(rows)),
    },
    { title: "Size", right: true, cell: (tier) => held(tier, ({ bytes }) => formatBytes(bytes)) },
    {
      title: "Days kept",
      width: "32%",
      cell: (tier) => (
        <TextInput
          aria-label={`Days to keep ${NAMES[tier].toLowerCase()}`}
          placeholder="For ever"
          inputMode="numeric"
          readOnly={!isAdmin}
          error={faultIn(days, tier)}
          value={days[tier]}
          onChange={(event) => edit.change({ [tier]: event.target.value.trim() })}
        />
      ),
    },
  ];
  return (
    <Stack gap="sm" maw={760}>
      <Overtaken edit={edit} />
      <Card flush title="Retention">
        <Text size="sm" c="dimmed" px="md" pb="xs">
          Charts of long ranges read the summaries, so raw readings can go first.
          {!isAdmin && " Only an admin can change this."}
        </Text>
        <DataTable label="Retention" rows={TIERS} rowKey={(tier) => tier} columns={columns} />
        {isAdmin && (
          <Group justify="flex-end" gap="xs" px="md" py="sm">
            {edit.isChanged && (
              <Button variant="default" onClick={edit.discard}>
                Discard
              </Button>
            )}
            <Button
              disabled={!edit.isChanged || edit.isOvertaken || TIERS.some((tier) => faultIn(days, tier))}
              onClick={() => setConfirming(true)}
            >
              Review the change
            </Button>
          </Group>
        )}
      </Card>
      {confirming && <Confirm wanted={wanted} save={save} onClose={() => setConfirming(false)} />}
    </Stack>
  );
}

export function Retention() {
  const retention = api.useQuery("get", "/retention");
  return <Loaded query={retention}>{(stored) => <Editor stored={stored} />}</Loaded>;
}
