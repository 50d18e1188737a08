import { Anchor, Button, Checkbox, Group, Stack, Text } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData } from "@tanstack/react-query";
import { BellOff, Check, CheckCheck, ChevronLeft, ChevronRight, CircleCheck } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "@/api/client";
import { useMay } from "@/api/session";
import { AlarmTable } from "@/components/AlarmTable";
import { useParameters } from "@/components/address";
import type { Column } from "@/components/DataTable";
import { IconButton } from "@/components/IconButton";
import { Card } from "@/components/layout";
import { TextLink } from "@/components/links";
import { Empty, Loaded } from "@/components/states";
import { formatNumber } from "@/format/numbers";
import { counted } from "@/format/words";
import { AlarmDrawer } from "./AlarmDrawer";
import { type Change, ChangeDialog } from "./ChangeDialog";
import { Filters } from "./Filters";
import { type Alarm, asParameters, type Filter, filterOf } from "./filter";
import { MuteDialog, muteOf } from "./MuteDialog";

const PAGE_SIZE = 50;

function Rows({ page: { items, total }, filter }: { page: Schemas["AlarmPage"]; filter: Filter }) {
  const [parameters] = useParameters();
  const mayAct = useMay("operator");
  const [ids, setIds] = useState<number[]>([]);
  const [everything, setEverything] = useState(false);
  const [change, setChange] = useState<Change | null>(null);
  const [mute, setMute] = useState<ReturnType<typeof muteOf> | null>(null);
  const chosen = everything ? items : items.filter((alarm) => ids.includes(alarm.id));

  function choose(next: Alarm[]) {
    setIds(next.map((alarm) => alarm.id));
    setEverything(false);
  }
  function begin(verb: Change["verb"]) {
    // Alarms that are raised while the dialog is open have not been seen, so they are left alone.
    const upTo = new Date(Date.parse(items[0]?.raised_at ?? "") + 1).toISOString();
    const alarms = everything
      ? { ...filter, ...(!parameters.page && { end: upTo }) }
      : { ids: chosen.map((alarm) => alarm.id) };
    setChange({ verb, alarms, count: everything ? total : chosen.length });
  }
  const all = chosen.length === items.length;
  const boxes: Column<Alarm> = {
    title: "Select",
    width: 1,
    header: (
      <Checkbox
        size="xs"
        aria-label="Select all on this page"
        checked={all}
        indeterminate={!all && chosen.length > 0}
        onChange={() => choose(all ? [] : items)}
      />
    ),
    cell: (alarm) => (
      <Checkbox
        size="xs"
        aria-label={`Select ${alarm.name} on ${alarm.device}`}
        checked={chosen.includes(alarm)}
        onChange={(event) =>
          choose(event.target.checked ? [...chosen, alarm] : chosen.filter((each) => each !== alarm))
        }
      />
    ),
  };
  return (
    <>
      <Group justify="space-between" gap="xs" px="md" py={8} mih={46}>
        <Group gap="xs">
          <Text size="sm" fw={600} role="status">
            {chosen.length
              ? `${formatNumber(everything ? total : chosen.length)} selected`
              : counted(total, "alarm")}
          </Text>
          {all && !everything && total > items.length && (
            <Anchor component="button" size="sm" onClick={() => setEverything(true)}>
              Select all {formatNumber(total)}
            </Anchor>
          )}
        </Group>
        {chosen.length > 0 && (
          <Group gap="xs">
            <Button size="xs" leftSection={<Check />} onClick={() => begin("acknowledge")}>
              Acknowledge
            </Button>
            <Button size="xs" variant="default" leftSection={<CheckCheck />} onClick={() => begin("clear")}>
              Clear
            </Button>
            {!everything && (
              <Button
                size="xs"
                variant="default"
                leftSection={<BellOff />}
                onClick={() => setMute(muteOf(chosen))}
              >
                Mute
              </Button>
            )}
          </Group>
        )}
      </Group>
      <AlarmTable alarms={items} first={mayAct ? boxes : undefined} filter={parameters} />
      {change && <ChangeDialog change={change} onDone={() => choose([])} onClose={() => setChange(null)} />}
      {mute && <MuteDialog initial={mute} onClose={() => setMute(null)} />}
    </>
  );
}

export function AlarmList() {
  const [parameters, setParameters] = useParameters();
  const [query] = useDebouncedValue(parameters.query, 250);
  const filter = filterOf({ ...parameters, query });
  const offset = PAGE_SIZE * (Number(parameters.page) || 0);
  const alarms = api.useQuery(
    "get",
    "/alarms",
    { params: { query: { ...asParameters(filter), limit: PAGE_SIZE, offset } } },
    { placeholderData: keepPreviousData },
  );
  const total = alarms.data?.total ?? 0;
  const narrowed =
    filter.severity ||
    filter.name ||
    filter.model ||
    filter.devices ||
    parameters.status === "cleared" ||
    offset > 0;
  const turn = (pages: number) => setParameters({ page: offset / PAGE_SIZE + pages || null });
  return (
    <Stack gap="sm">
      <Filters />
      <Card flush>
        <Loaded query={alarms}>
          {(page) =>
            page.items.length ? (
              <Rows key={JSON.stringify([filter, offset])} page={page} filter={filter} />
            ) : narrowed ? (
              <Empty title="No alarm matches">
                Loosen the filter, or <TextLink to="/alarms?status=all">show all alarms</TextLink>.
              </Empty>
            ) : (
              <Empty icon={CircleCheck} color="green" title="All quiet">
                Alarms come from <TextLink to="/models">models</TextLink> that watch each device's readings.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {total > PAGE_SIZE && (
        <Group justify="flex-end" gap="xs">
          <Text size="sm" c="dimmed">
            {formatNumber(offset + 1)}–{formatNumber(Math.min(total, offset + PAGE_SIZE))} of{" "}
            {formatNumber(total)}
          </Text>
          <IconButton
            icon={ChevronLeft}
            label="Newer alarms"
            variant="default"
            disabled={!offset}
            onClick={() => turn(-1)}
          />
          <IconButton
            icon={ChevronRight}
            label="Older alarms"
            variant="default"
            disabled={offset + PAGE_SIZE >= total}
            onClick={() => turn(1)}
          />
        </Group>
      )}
      {parameters.open && (
        <AlarmDrawer id={Number(parameters.open)} onClose={() => setParameters({ open: null })} />
      )}
    </Stack>
  );
}
